"""Decides from one run's changes what a test has left behind."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import pytest

from .settings import KINDS, Kind
from .tracer import Amount, Change, Line

# Interpreters and libraries keep small blocks in free lists, and make small cycles all the time.
LEAST_HELD_BYTES = 4 << 10
LEAST_CYCLE_BYTES = 256 << 10


class Budget(NamedTuple):
    most: int
    in_bytes: bool


class Source(NamedTuple):
    kind: Kind
    line: Line
    in_cycle: bool


@dataclass
class Residue:
    amount: Amount = field(default_factory=Amount)
    direct_size: int = 0
    cells: list[int] = field(default_factory=list)


def _parse_budget(kind: Kind, keyword: str, value: object) -> Budget:
    text = str(value).strip()
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMG])(?:i?B)?|(B))?", text, re.IGNORECASE)
    # Whoever writes fd="1k" means a thousand descriptors, and not a kibibyte of deleted files.
    if match is None or (match[2] and not kind.is_weighed_in_bytes and not text.endswith("B")):
        expected = "a count or a size such as '4M'" if kind.is_weighed_in_bytes else "a count"
        raise ValueError(f"the leakline marker's {keyword}={value!r} is not {expected}")
    number, unit, plain_bytes = match.groups()
    scale = 1024 ** ("KMG".index(unit.upper()) + 1) if unit else 1
    return Budget(int(float(number) * scale), bool(kind.has_only_bytes or unit or plain_bytes))


def budgets_of(item: pytest.Item) -> dict[str, Budget] | None:
    """By kind, from the test's marker; None if it is exempt. Raises ValueError."""
    marker = item.get_closest_marker("leakline")
    options = dict(marker.kwargs) if marker else {}
    if options.pop("exempt", False):
        return None
    kinds = {kind.name.replace("-", "_"): kind for kind in KINDS}
    for keyword in options.keys() - kinds.keys():
        raise ValueError(
            f"the leakline marker takes exempt or one of {', '.join(kinds)}, not {keyword}"
        )
    return {
        kinds[keyword].name: _parse_budget(kinds[keyword], keyword, value)
        for keyword, value in options.items()
    }


def _is_notable(source: Source, residue: Residue) -> bool:
    if not source.kind.has_only_bytes:
        return residue.amount.units > 0
    if source.in_cycle:
        return residue.amount.size >= LEAST_CYCLE_BYTES
    return residue.amount.size >= LEAST_HELD_BYTES or residue.direct_size > 0


def find_residues(
    changes: Iterable[Change | None], budgets: dict[str, Budget]
) -> dict[Source, Residue]:
    # By line, because a value that replaces an older one may have come by another stack.
    residues: dict[Source, Residue] = {}
    for change in filter(None, changes):
        for in_cycle, amount in ((False, change.held), (True, change.collected)):
            residue = residues.setdefault(Source(change.kind, change.line, in_cycle), Residue())
            residue.amount = residue.amount.plus(amount)
            residue.direct_size += amount.size if change.is_direct else 0
            if amount.units > 0 or amount.size > 0:
                residue.cells.append(change.cell)
    notable = {source: each for source, each in residues.items() if _is_notable(source, each)}

    def is_within_budget(kind: Kind) -> bool:
        budget = budgets.get(kind.name)
        amounts = [each.amount for source, each in notable.items() if source.kind == kind]
        return budget is not None and budget.most >= sum(
            amount.size if budget.in_bytes else amount.units for amount in amounts
        )

    return {source: each for source, each in notable.items() if not is_within_budget(source.kind)}
