"""The pytest plugin of `leakline check --pytest`: a test that leaks fails.

Only a second run tells a leak from a cache that fills on first use, so a test that leaves
something is run again, and fails if the same line leaves more every time.
"""

from __future__ import annotations

import gc
import json
import os
from collections.abc import Generator
from typing import Any, cast

import pytest
from _pytest.fixtures import FixtureDef
from _pytest.runner import runtestprotocol

from .tracer import Amount, Change, Tracer
from .verdict import Budget, Residue, Suspect, describe, find_residues, parse_budgets

CONFIRMING_RUNS = 3


class Plugin:
    def __init__(self, tracer: Tracer, folder: str) -> None:
        self._tracer = tracer
        self._folder = folder
        self._process = 0
        self._of_wider_fixtures: list[tuple[int, dict[int, Change]]] = []
        self._fixture_depth = 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: FixtureDef[object]) -> Generator[None, None, None]:
        """What a fixture of wider scope acquires is not the doing of the test that came first."""
        is_outermost = fixturedef.scope != "function" and self._fixture_depth == 0
        if is_outermost:
            self._of_wider_fixtures.append((1, self._tracer.changes()))
            self._fixture_depth += 1
        yield
        if is_outermost:
            self._fixture_depth -= 1
            gc.collect()
            self._of_wider_fixtures.append((-1, self._tracer.changes()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        if not self._process:
            gc.collect()
            self._process = self._tracer.mark()
            self._record({})
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        # Wider fixtures must outlast the repeats, even after the last test that needs them.
        is_sibling = nextitem is not None and nextitem.parent is item.parent
        keeper = cast(pytest.Item, nextitem if is_sibling else item.parent)
        reports, changes = self._run(item, keeper)
        if all(report.passed for report in reports):
            failure = self._judge(item, keeper, changes)
            if failure:
                call = next(report for report in reversed(reports) if report.when != "teardown")
                call.outcome, call.longrepr = "failed", failure
        self._finish(item, nextitem, reports)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _run(self, item: pytest.Item, keeper: pytest.Item) -> tuple[list[Any], dict[int, Change]]:
        self._of_wider_fixtures.clear()
        self._tracer.mark()
        reports = runtestprotocol(item, log=False, nextitem=keeper)
        gc.collect()
        changes = self._tracer.changes()
        for sign, part in self._of_wider_fixtures:
            for cell, change in part.items():
                total = changes.get(cell) or change._replace(held=Amount(), collected=Amount())
                held, collected = (
                    total.held.plus(change.held, sign),
                    total.collected.plus(change.collected, sign),
                )
                changes[cell] = total._replace(held=held, collected=collected)
        return reports, changes

    def _judge(self, item: pytest.Item, keeper: pytest.Item, changes: dict[int, Change]) -> str:
        """Returns why the test fails, or nothing."""
        marker = item.get_closest_marker("leakline")
        options = dict(marker.kwargs) if marker else {}
        exempt = options.pop("exempt", False)
        try:
            budgets = parse_budgets(options)
        except ValueError as error:
            return str(error)
        if exempt or "shm" in budgets:
            # Or the gate would find these segments left behind.
            self._record(
                {"cells": [cell for cell, change in changes.items() if change.kind == "shm"]}
            )
        residues = (
            {} if exempt else self._confirm(item, keeper, find_residues(changes, budgets), budgets)
        )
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
        return describe(residues)

    def _confirm(
        self,
        item: pytest.Item,
        keeper: pytest.Item,
        residues: dict[Suspect, Residue],
        budgets: dict[str, Budget],
    ) -> dict[Suspect, Residue]:
        for _ in range(CONFIRMING_RUNS):
            if not residues:
                break
            reports, changes = self._run(item, keeper)
            if not all(report.passed for report in reports):
                item.warn(
                    pytest.PytestWarning(
                        "leakline cannot judge this test, since it fails when it is run again"
                    )
                )
                return {}
            residues = {
                suspect: residue
                for suspect, residue in find_residues(changes, budgets).items()
                if suspect in residues
            }
        return residues

    @staticmethod
    def _finish(item: pytest.Item, nextitem: pytest.Item | None, reports: list[Any]) -> None:
        session = item.session
        next_user = None if session.shouldfail or session.shouldstop else nextitem
        call = pytest.CallInfo.from_call(
            lambda: session._setupstate.teardown_exact(next_user), "teardown"
        )
        if call.excinfo is not None:
            reports[-1] = pytest.TestReport.from_item_and_call(item, call)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)

    def _record(self, entry: dict[str, Any]) -> None:
        path = os.path.join(self._folder, f"{self._process}.tests")
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        with open(os.open(path, flags, 0o600), "w", encoding="utf-8") as results:
            results.write(json.dumps({"process": self._process, **entry}) + "\n")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "leakline(exempt=False, **budgets): exempt a test, or allow it heap='4M', fd=2",
    )
    try:
        tracer = Tracer()
    except AttributeError:
        return  # a child that dropped the preload, which the gate lists as untraced
    if tracer.mark():
        config.pluginmanager.register(Plugin(tracer, os.environ["LEAKLINE_OUT"]), "leakline-judge")
