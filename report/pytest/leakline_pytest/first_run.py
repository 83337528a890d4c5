"""Watches the run of a test that pytest reports, whichever plugin conducts it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Generator, Iterator
from typing import Any

import pytest

from . import wider_fixtures
from .meter import Meter
from .protocol import divert_log
from .verdict import find_residues


class FirstRun:
    """Holds back the log from a passing call onwards, since the verdict may yet fail it."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self._held: list[tuple[Callable[..., None], dict[str, Any]]] = []
        self.begin_attempt(is_measured=False)

    def begin_attempt(self, is_measured: bool) -> None:
        """A plugin may retry a test that fails, and only the last attempt is judged."""
        self.release()
        self.is_measured = is_measured
        self.is_passing = True
        self.is_clean = False
        self.keeps_fixtures = False

    def log(self, hook: Callable[..., None], **arguments: object) -> None:
        report = arguments.get("report")
        is_passing_call = (
            isinstance(report, pytest.TestReport)
            and not hasattr(report, "context")  # which a subtest's report has
            and report.when == "call"
            and report.passed
            and self.is_passing
        )
        if self._held or self.keeps_fixtures or is_passing_call:
            self._held.append((hook, arguments))
        else:
            hook(**arguments)

    def held(self, when: str) -> pytest.TestReport | None:
        reports = (arguments["report"] for _, arguments in self._held if "report" in arguments)
        return next((report for report in reports if report.when == when), None)

    def release(self, before: pytest.TestReport | None = None) -> None:
        while self._held and (before is None or self._held[0][1].get("report") is not before):
            hook, arguments = self._held.pop(0)
            hook(**arguments)


class Watcher:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._run: FirstRun | None = None

    @contextlib.contextmanager
    def watch(self, item: pytest.Item) -> Iterator[FirstRun]:
        with pytest.MonkeyPatch.context() as patch:
            run = FirstRun()
            patch.setattr(self, "_run", run)
            divert_log(patch, item, run.log)
            yield run

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        if self._run:
            self._run.begin_attempt(is_measured=True)
            self._meter.start()
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome = yield
        if self._run and outcome.excinfo is None and outcome.get_result().failed:
            self._run.is_passing = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, None, None]:
        run = self._run if wider_fixtures.are_due(item, nextitem) else None
        with pytest.MonkeyPatch.context() as patch:
            # A forked child would never come to tear down what it kept.
            if run and run.is_passing and run.pid == os.getpid():
                wider_fixtures.keep_if(patch, item, lambda: self._may_be_repeated(run))
            yield

    def _may_be_repeated(self, run: FirstRun) -> bool:
        """This errs towards yes, since garbage and the fixtures' values are still held."""
        run.keeps_fixtures = bool(find_residues(self._meter.read(), {}))
        run.is_clean = not run.keeps_fixtures
        return run.keeps_fixtures
