"""Decides from one run's changes what a test has left behind."""

from __future__ import annotations

import linecache
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .tracer import HAS_ONLY_BYTES, KINDS, Amount, Change, Line

# Interpreters and libraries keep small blocks in free lists, and make small cycles all the time.
LEAST_HELD_BYTES = 4 << 10
LEAST_CYCLE_BYTES = 256 << 10


class Budget(NamedTuple):
    most: int
    in_bytes: bool


class Suspect(NamedTuple):
    kind: str
    line: Line
    in_cycle: bool


@dataclass
class Residue:
    amount: Amount = Amount()
    direct_size: int = 0
    cells: list[int] = field(default_factory=list)


def parse_budgets(options: dict[str, Any]) -> dict[str, Budget]:
    """Reads the marker's keywords. Raises ValueError."""
    budgets = {}
    for keyword, value in options.items():
        kind = keyword.replace("_", "-")
        if kind not in KINDS:
            keywords = ", ".join(KINDS).replace("-", "_")
            raise ValueError(
                f"the leakline marker takes exempt or one of {keywords}, not {keyword}"
            )
        match = re.fullmatch(
            r"(\d+(?:\.\d+)?) *(?:([KMG])(?:i?B)?|(B))?", str(value).strip(), re.IGNORECASE
        )
        if match is None:
            raise ValueError(
                f"the leakline marker's {keyword}={value!r} is not a count or a size such as '4M'"
            )
        number, unit, plain_bytes = match.groups()
        scale = 1024 ** ("KMG".index(unit.upper()) + 1) if unit else 1
        budgets[kind] = Budget(
            int(float(number) * scale), bool(HAS_ONLY_BYTES[kind] or unit or plain_bytes)
        )
    return budgets


def is_notable(suspect: Suspect, residue: Residue) -> bool:
    if not HAS_ONLY_BYTES[suspect.kind]:
        return residue.amount.units > 0
    if suspect.in_cycle:
        return residue.amount.size >= LEAST_CYCLE_BYTES
    return residue.amount.size >= LEAST_HELD_BYTES or residue.direct_size > 0


def find_residues(changes: dict[int, Change], budgets: dict[str, Budget]) -> dict[Suspect, Residue]:
    # By line, because a value that replaces an older one may have come by another stack.
    residues: dict[Suspect, Residue] = {}
    for cell, change in changes.items():
        for in_cycle, amount in ((False, change.held), (True, change.collected)):
            residue = residues.setdefault(
                Suspect(change.kind, change.origin.line, in_cycle), Residue()
            )
            residue.amount = residue.amount.plus(amount)
            residue.direct_size += amount.size if change.origin.direct else 0
            if amount.units > 0 or amount.size > 0:
                residue.cells.append(cell)
    notable = {
        suspect: residue for suspect, residue in residues.items() if is_notable(suspect, residue)
    }

    def is_within_budget(kind: str) -> bool:
        if kind not in budgets:
            return False
        amounts = [residue.amount for suspect, residue in notable.items() if suspect.kind == kind]
        return (
            sum(amount.size if budgets[kind].in_bytes else amount.units for amount in amounts)
            <= budgets[kind].most
        )

    return {
        suspect: residue
        for suspect, residue in notable.items()
        if not is_within_budget(suspect.kind)
    }


def describe(residues: dict[Suspect, Residue], locate: Callable[[Line], Line]) -> str:
    lines = []
    for (kind, origin, in_cycle), residue in residues.items():
        line = locate(origin)
        size = f" ({residue.amount.size:,} bytes)" if residue.amount.size else ""
        fate = "in a reference cycle" if in_cycle else "outstanding"
        source = linecache.getline(line.file, line.number).strip()
        lines.append(f"leakline: each run leaves {residue.amount.units} {kind}{size} {fate}")
        lines.append(f"  acquired at {line.file}:{line.number} in {line.function}:  {source}")
    if any(suspect.in_cycle for suspect in residues):
        lines.append("Break the cycle with a weak reference, or release the resource explicitly.")
    return "\n".join(lines)
