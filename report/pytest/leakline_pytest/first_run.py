"""The plugin in the user's own process. It measures each test, and changes nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Generator
from typing import Any

import pytest

from .effects import Effects, EffectWatcher
from .meter import Meter
from .results import Results
from .second_process import run_again
from .suspects import Run, Suspect, find_suspects

_FOR_CONTROLLER = "leakline_suspects"


class FirstRun:
    def __init__(self, config: pytest.Config, meter: Meter, results: Results) -> None:
        self._config = config
        self._meter = meter
        self._results = results
        self._runs: list[Run] = []
        self._current: Run | None = None
        self._watcher: EffectWatcher | None = None
        self._suspects: list[Suspect] = []
        self._started = time.monotonic()
        self._start_up_seconds: float | None = None
        self._was_interrupted = False
        self._scratch_folder = os.devnull

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        if self._watcher is None:
            self._watcher = EffectWatcher()
            self._results.add(finished=False)
            self._meter.tracer.drop_changes()
        self._watcher.current = Effects()
        self._current = run = Run(item, self._watcher.current)
        started = time.monotonic()
        yield
        run.seconds = time.monotonic() - started
        run.changes = self._meter.take()
        self._runs.append(run)
        self._current = None

    def pytest_runtest_logstart(self) -> None:
        if self._start_up_seconds is None:
            self._start_up_seconds = time.monotonic() - self._started

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        """A plugin may retry a test that fails, and only the last attempt counts."""
        if self._current:
            self._current.is_measured = True
            self._current.has_passed = self._current.has_failed = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._current:
            self._current.has_failed |= report.failed
            if report.when == "call":
                self._current.has_passed = report.passed

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest raises subclasses of its own to stop at a failure.
        self._was_interrupted = excinfo.type is KeyboardInterrupt

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        """A worker of xdist leaves its suspects to the controller, which waits for all tests."""
        # pytest forgets this folder before the last cleanup.
        factory = getattr(self._config, "_tmp_path_factory", None)
        self._scratch_folder = str(getattr(factory, "_basetemp", None) or self._scratch_folder)
        output = getattr(self._config, "workeroutput", None)
        if output is not None:
            output[_FOR_CONTROLLER] = [tuple(each) for each in self._find_suspects()]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:  # noqa: ANN401
        self._results.add(finished=False)
        for entry in getattr(node, "workeroutput", {}).pop(_FOR_CONTROLLER, ()):
            self._suspects.append(Suspect(*entry))

    def conclude(self) -> None:
        if self._was_interrupted or self._start_up_seconds is None:
            return
        suspects = self._suspects + self._find_suspects()
        run_again(suspects, self._config, self._start_up_seconds, self._results)
        self._results.add(finished=True)

    def _find_suspects(self) -> list[Suspect]:
        runs, self._runs = self._runs, []
        if not runs:
            return []
        return find_suspects(runs, self._meter, self._results, self._scratch_folder)
