"""Picks the tests to run again, at the end of the session.

To collect garbage after each test would be slow, and would run the suite's finalizers at other
times. So a test is charged with what it did not release, as far as that is still held at the end or
has taken the cycle collector to release.
"""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pytest

from .effects import Effects
from .items import clear_instance, key_of
from .meter import Meter, add_up
from .residues import LEAST_HELD_BYTES, Budget, Residue, Source, budgets_of, find_residues
from .results import Results
from .settings import KINDS
from .tracer import Line, RawChange, Tracer

# Less growth than this is no finding in any other job either.
LEAST_BYTES_TO_REPEAT_EFFECTS = 1 << 20


@dataclass
class Run:
    item: pytest.Item
    effects: Effects
    changes: list[bytes] = field(default_factory=list)
    seconds: float = 0
    has_passed: bool = False
    has_failed: bool = False
    is_measured: bool = False  # it is not if another plugin ran it in another process


class Suspect(NamedTuple):
    test: str
    key: str
    seconds: float


def _still_open(run: Run, session: dict[int, RawChange]) -> Iterator[RawChange]:
    for raw in add_up(run.changes).values():
        # The collector may have released an earlier test's garbage at this cell meanwhile.
        units, size = raw.units + raw.collected_units, raw.size + raw.collected_size
        if units <= 0 and size <= 0:
            continue
        amounts = [max(min(pair), 0) for pair in zip((units, size) * 2, session[raw.cell][4:])]
        if any(amounts):
            yield RawChange(*raw[:4], *amounts)


def _residues_of(
    changes: list[RawChange], budgets: dict[str, Budget], tracer: Tracer
) -> dict[Source, Residue]:
    # Changes that are too small to matter are dropped first, since finding a line is far slower.
    if sum(raw.size + raw.collected_size for raw in changes) < LEAST_HELD_BYTES:
        changes = [
            raw
            for raw in changes
            if not KINDS[raw.kind].has_only_bytes or tracer.is_direct(raw.stack)
        ]
    return find_residues(map(tracer.attribute, changes), budgets)


def _is_plain_heap(source: Source, residue: Residue) -> bool:
    return source.kind.has_only_bytes and not source.in_cycle and not residue.direct_size


def _spare_those_with_effects(
    found: list[tuple[Run, dict[Source, Residue]]], scratch_folder: str
) -> set[pytest.Item]:
    candidates = [
        (run, residues)
        for run, residues in found
        if residues
        and all(_is_plain_heap(*entry) for entry in residues.items())
        and run.effects.are_lasting(scratch_folder)
    ]
    by_line: Counter[Line] = Counter()
    for _, residues in candidates:
        by_line.update({source.line: each.amount.size for source, each in residues.items()})
    return {
        run.item
        for run, residues in candidates
        if sum(by_line[source.line] for source in residues) < LEAST_BYTES_TO_REPEAT_EFFECTS
    }


def find_suspects(
    runs: list[Run], meter: Meter, results: Results, scratch_folder: str
) -> list[Suspect]:
    for run in runs:
        clear_instance(run.item)
    gc.collect()
    parts = [part for run in runs for part in run.changes]
    session = add_up([*parts, *meter.of_wider_fixtures, *meter.take()])
    found = []
    for run in runs:
        try:
            budgets = budgets_of(run.item)
        except ValueError as error:
            results.add(unjudged=run.item.nodeid, why=str(error))
            continue
        changes = list(_still_open(run, session))
        if budgets is None or "shm" in budgets:
            # These cells are marked as judged, or the gate would report their segments as left
            # behind.
            results.add(cells=[raw.cell for raw in changes if KINDS[raw.kind].name == "shm"])
        if budgets is None or not run.has_passed or run.has_failed:
            continue
        residues = _residues_of(changes, budgets, meter.tracer)
        if residues or not run.is_measured:
            found.append((run, residues))
    spared = _spare_those_with_effects(found, scratch_folder)
    for run, _ in found:
        if run.item in spared:
            results.add(spared=run.item.nodeid)
    return [
        Suspect(run.item.nodeid, key_of(run.item), run.seconds)
        for run, _ in found
        if run.item not in spared
    ]
