"""The plugin in the second process. A test leaks if the same line leaves more in every run."""

from __future__ import annotations

import contextlib
import copy
import gc
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .items import clear_instance, doctest_namespace, key_of, place_of_example
from .meter import Meter, add_up
from .residues import Budget, Residue, Source, budgets_of, find_residues
from .results import Results
from .suspects import Suspect
from .threads import OtherThreads
from .tracer import is_installed

# The first run only fills the caches.
RUNS = 4


def _options_that_spare_the_first_run(folder: Path) -> dict[str, object]:
    """This process must not write over the user's reports, nor pick or move any test itself."""
    return {
        "basetemp": str(folder / "tmp"),
        "log_file": os.devnull,
        "numprocesses": 0,
        "maxfail": 0,
        "dist": "no",
        "tx": [],
        "cov_source": [],
        **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "allure_report_dir", "debug")),
        **dict.fromkeys(("pastebin", "splits", "group")),
        **dict.fromkeys(("lf", "failedfirst", "stepwise", "stepwise_skip", "cacheclear"), False),
        **dict.fromkeys(("usepdb", "trace", "forked", "looponfail", "json_report"), False),
    }


class CannotJudge(Exception):
    pass


class SecondRun:
    def __init__(self, suspects: list[Suspect], folder: Path, meter: Meter) -> None:
        self._suspects = suspects
        self._folder = folder
        self._meter = meter
        self._threads = OtherThreads()
        self._results = Results(meter.tracer.process)
        self._results.add(repeats=True)
        self._has_passed = self._has_failed = self._is_measured = False

    def _set_options(self, options: object) -> None:
        for name, value in _options_that_spare_the_first_run(self._folder).items():
            if hasattr(options, name):
                setattr(options, name, value)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, None, None]:
        self._set_options(early_config.known_args_namespace)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        self._set_options(config.option)
        config.option.continue_on_collection_errors = True
        config.args = list(dict.fromkeys(each.key.partition("::")[0] for each in self._suspects))
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if cache := getattr(session.config, "cache", None):
            cache._cachedir = self._folder / "cache"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {key_of(item): item for item in session.items}
        # Freezing makes later collections skip all the objects that the imports have made.
        gc.collect()
        gc.freeze()
        self._note_progress("")
        try:
            for suspect in self._suspects:
                try:
                    self._judge(suspect, items.get(suspect.key))
                    self._note_progress("")
                except CannotJudge as obstacle:
                    self._note_progress(str(obstacle))
        finally:
            with contextlib.suppress(Exception):
                session._setupstate.teardown_exact(None)
            self._dismiss_installed_plugins(session.config)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._is_measured = True
        self._has_passed = self._has_failed = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_failed |= report.failed
        if report.when == "call":
            self._has_passed = report.passed

    def _note_progress(self, obstacle: str) -> None:
        with open(self._folder / "progress", "a", encoding="utf-8") as progress:
            print(obstacle, file=progress)

    @staticmethod
    def _dismiss_installed_plugins(config: pytest.Config) -> None:
        """At the session's end they write reports. A conftest may have services to stop."""
        distributions = config.pluginmanager.list_plugin_distinfo()
        packages = {getattr(each, "__name__", "").partition(".")[0] for each, _ in distributions}
        for plugin in config.pluginmanager.get_plugins():
            module = getattr(plugin, "__name__", type(plugin).__module__)
            if module.partition(".")[0] in packages and is_installed(
                getattr(plugin, "__file__", "<object>")
            ):
                config.pluginmanager.unregister(plugin)

    def _judge(self, suspect: Suspect, item: pytest.Item | None) -> None:
        if item is None:
            raise CannotJudge("pytest did not collect it there")
        with contextlib.suppress(Exception):
            item.session._setupstate.teardown_exact(item)
        self._results.add(repeated=suspect.test)
        namespace = dict(doctest_namespace(item))
        gc.collect()
        self._meter.take()
        residues = self._run(item, namespace)
        for _ in range(RUNS - 1):
            if residues:
                again = self._run(item, namespace)
                residues = {source: again[source] for source in again if source in residues}
        for source, residue in residues.items():
            self._results.add(
                test=suspect.test,
                cycle=source.in_cycle,
                count=residue.amount.units,
                bytes=residue.amount.size,
                cells=residue.cells,
                example=place_of_example(item, source.line),
            )

    def _run(self, item: Any, namespace: dict[str, object]) -> dict[Source, Residue]:  # noqa: ANN401
        doctest_namespace(item).update(namespace)
        self._is_measured = False
        # A next item with the same parents keeps the wider fixtures, and only those.
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=copy.copy(item))
        clear_instance(item)
        gc.collect()
        parts = self._meter.take()
        budgets = budgets_of(item) or {}
        residues = self._residues_in(parts, budgets)
        if residues:
            # What a thread has yet to release would be taken off the next run's leak.
            self._threads.wait_until_idle()
            parts += self._meter.take()
            residues = self._residues_in(parts, budgets)
        if "shm" in budgets:
            self._results.add(cells=list(add_up(parts)))
        if not self._is_measured:
            raise CannotJudge("another plugin runs it in a process of its own")
        if self._has_failed or not self._has_passed:
            raise CannotJudge("it did not pass there")
        return residues

    def _residues_in(self, parts: list[bytes], budgets: dict[str, Budget]) -> dict[Source, Residue]:
        return find_residues(map(self._meter.tracer.attribute, add_up(parts).values()), budgets)
