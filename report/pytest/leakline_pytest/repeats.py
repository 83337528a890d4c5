"""Runs a test again, and leaves no sign of that in pytest's report."""

from __future__ import annotations

import contextlib
import json
import signal
import sys
import threading
import unittest
from collections.abc import Generator
from typing import Any

import pytest
from _pytest.junitxml import xml_key
from _pytest.runner import call_and_report, runtestprotocol

from . import wider_fixtures
from .meter import complaints_dropped
from .protocol import Protocol, divert_log, hook_of

_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)


def allowed_attempts(item: pytest.Item) -> int:
    """A test that pytest-rerunfailures would retry may fail as often in a repeat."""
    find = item.config.pluginmanager.get_plugin
    plugin = find("rerunfailures") or find("pytest_rerunfailures")
    return 1 + max(plugin.get_reruns_count(item) or 0, 0) if plugin else 1


def _mute(patch: pytest.MonkeyPatch, item: pytest.Item) -> None:
    config = item.config
    divert_log(patch, item, lambda hook, **arguments: None)
    for name in ("user_properties", "_report_sections", "own_markers"):
        patch.setattr(item, name, list(getattr(item, name)))
    patch.setattr(config.option, "setupshow", False, raising=False)
    if logs := config.pluginmanager.get_plugin("logging-plugin"):
        patch.setattr(logs.log_cli_handler, "level", sys.maxsize)
        patch.setattr(logs.log_file_handler, "level", sys.maxsize)
    if junit := config.stash.get(xml_key, None):
        patch.setattr(junit, "global_properties", [])
        patch.setitem(config.stash._storage, xml_key, None)
    if getattr(config.pluginmanager.get_plugin("_cov"), "cov_controller", None):
        item.own_markers.append(pytest.mark.no_cover.mark)
    if cache := getattr(config, "cache", None):
        stored = cache.get
        written: dict[str, str] = {}
        patch.setattr(cache, "set", lambda key, value: written.update({key: json.dumps(value)}))
        patch.setattr(
            cache,
            "get",
            lambda key, default: (
                json.loads(written[key]) if key in written else stored(key, default)
            ),
        )


def _renew_instance(item: pytest.Item) -> None:
    """A test method gets a blank instance, but only unittest's get one for every run."""
    if isinstance(item, pytest.Function) and type(item.parent) is pytest.Class:
        instance = item.instance
        if type(instance) is item.cls:
            getattr(instance, "__dict__", {}).clear()
    elif getattr(item, "_instance", True) is None:
        delattr(item, "_instance")  # pytest 8.2 would take None for the new one.


class Repeater:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol
        self._is_repeating = False
        self._has_failed = False
        self._skipped: list[pytest.TestReport] = []

    def repeat(self, item: pytest.Item) -> bool:
        """Returns whether the test passed."""
        self._has_failed = False
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(self, "_is_repeating", True)
            _mute(patch, item)
            wider_fixtures.keep(patch, item)
            self._protocol.run(item, item, lambda: self._run(item))
        self._skipped.clear()
        return not self._has_failed

    def _run(self, item: pytest.Item) -> None:
        with complaints_dropped():
            try:
                _renew_instance(item)
                reports = runtestprotocol(item, log=False, nextitem=item)
                # Only a subtest may be skipped in a test that passes.
                self._has_failed |= any(report in self._skipped for report in reports)
            except (Exception, pytest.fail.Exception):
                # Neither pytest.exit() nor a timeout between two phases may end the session.
                self._has_failed = True
                with contextlib.suppress(Exception):
                    call_and_report(item, "teardown", log=False, nextitem=item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        """Hides a repeat's errors, which other plugins would count, retry or debug."""
        if not self._is_repeating:
            yield
            return
        # A unittest case keeps its errors on the item.
        errors = [error for error in (call.excinfo, *vars(item).pop("_excinfo", ())) if error]
        call.excinfo = None
        report = (yield).get_result()
        self._has_failed |= report.failed or any(
            not error.errisinstance(_SKIPS) for error in errors
        )
        if errors:
            self._skipped.append(report)
            if call.when == "setup":
                report.outcome = "failed"

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: Any, settings: Any) -> bool | None:  # noqa: ANN401
        """pytest-timeout's thread method ends the process, so a repeat gets a signal first."""
        is_main = threading.current_thread() is threading.main_thread()
        if not (self._is_repeating and settings.method == "thread" and is_main):
            return None
        set_timer = hook_of(item, "pytest_timeout_set_timer", "timeout", "pytest_timeout")
        timers = contextlib.ExitStack()
        timers.callback(signal.signal, signal.SIGALRM, signal.getsignal(signal.SIGALRM))
        for change in ({"method": "signal"}, {"timeout": 2 * settings.timeout}):
            set_timer(item=item, settings=settings._replace(**change))
            timers.callback(item.cancel_timeout)
        item.cancel_timeout = timers.close
        return True
