"""Takes each test from its first run to a verdict, and records that for the gate."""

from __future__ import annotations

import json
import os
from collections.abc import Generator
from typing import Any

import pytest

from . import doctests, unjudged, wider_fixtures
from .first_run import FirstRun, Watcher
from .meter import Meter, collect_garbage
from .protocol import Protocol
from .repeats import Repeater, allowed_attempts
from .verdict import Budget, Residue, Suspect, describe, find_residues, parse_budgets

CONFIRMING_RUNS = 3


class CannotJudge(Exception):
    pass


class Judge:
    def __init__(
        self, meter: Meter, protocol: Protocol, watcher: Watcher, repeater: Repeater, folder: str
    ) -> None:
        self._meter = meter
        self._protocol = protocol
        self._watcher = watcher
        self._repeater = repeater
        self._folder = folder
        self._process = 0
        self._doctest_namespace: dict[str, object] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, Any, None]:
        """As the outermost wrapper, this judges outside the first run's time limit."""
        if self._protocol.is_borrowed:
            yield
            return
        if not self._process:
            collect_garbage()
            self._process = self._meter.start()
            self._record({})
        self._doctest_namespace = dict(doctests.namespace_of(item))
        with self._watcher.watch(item) as run:
            outcome = yield
        try:
            try:
                if outcome.excinfo is None:
                    self._conclude(item, nextitem, run)
            finally:
                run.release()
        except BaseException as error:
            # A pluggy that has this method warns of a wrapper that raises.
            if not hasattr(outcome, "force_exception"):
                raise
            outcome.force_exception(error)

    def _conclude(self, item: pytest.Item, nextitem: pytest.Item | None, run: FirstRun) -> None:
        collect_garbage()
        call, teardown = run.held("call"), run.held("teardown")
        if teardown is None:
            return
        failure = why_not = ""
        if call and teardown.passed:
            try:
                failure = self._judge(item, run)
            except CannotJudge as error:
                why_not = str(error)
                self._record({"unjudged": item.nodeid, "why": why_not})
            if failure:
                call.outcome, call.longrepr = "failed", failure
                vars(call).pop("wasxfail", None)  # or pytest would not count the failure
        run.release(before=teardown)
        is_last = bool(failure and (item.session.shouldfail or item.session.shouldstop))
        if run.keeps_fixtures or is_last:
            following = None if is_last else nextitem
            self._protocol.run(
                item, following, lambda: wider_fixtures.tear_down_kept(item, following, teardown)
            )
            collect_garbage()
        if why_not:
            unjudged.note(teardown, why_not)

    def _judge(self, item: pytest.Item, run: FirstRun) -> str:
        """Returns why the test fails, or nothing."""
        marker = item.get_closest_marker("leakline")
        options = dict(marker.kwargs) if marker else {}
        exempt = options.pop("exempt", False)
        try:
            budgets = parse_budgets(options)
        except ValueError as error:
            return str(error)
        if not run.is_measured and not exempt:
            raise CannotJudge("another plugin ran it out of this process")
        changes = self._meter.read()
        if exempt or "shm" in budgets:
            # Or the gate would find these segments left behind.
            self._record(
                {"cells": [cell for cell, change in changes.items() if change.kind == "shm"]}
            )
        if exempt or run.is_clean:
            return ""
        residues = find_residues(changes, budgets)
        for _ in range(CONFIRMING_RUNS):
            if residues:
                again = self._repeat(item, budgets)
                residues = {suspect: again[suspect] for suspect in again if suspect in residues}
        for suspect, residue in residues.items():
            units, size = residue.amount
            self._record(
                {
                    "test": item.nodeid,
                    "cycle": suspect.in_cycle,
                    "count": units,
                    "bytes": size,
                    "cells": residue.cells,
                }
            )
        return describe(residues, lambda line: doctests.locate(item, line))

    def _repeat(self, item: pytest.Item, budgets: dict[str, Budget]) -> dict[Suspect, Residue]:
        for _ in range(allowed_attempts(item)):
            self._meter.start()
            doctests.namespace_of(item).update(self._doctest_namespace)
            has_passed = self._repeater.repeat(item)
            collect_garbage()
            if has_passed:
                return find_residues(self._meter.read(), budgets)
        raise CannotJudge("it left something, and did not pass when run again")

    def _record(self, entry: dict[str, Any]) -> None:
        path = os.path.join(self._folder, f"{self._process}.tests")
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        with open(os.open(path, flags, 0o600), "w", encoding="utf-8") as results:
            results.write(json.dumps({"process": self._process, **entry}) + "\n")
