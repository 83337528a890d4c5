"""The pytest plugin of `leakline check --pytest`: a test that leaks fails.

Only a second run tells a leak from a cache that fills on first use, so a test that leaves
something is run again, and fails if the same line leaves more every time.
"""

from __future__ import annotations

import os

import pytest

from .first_run import Watcher
from .judge import Judge
from .meter import Meter
from .protocol import Protocol
from .repeats import Repeater
from .tracer import Tracer
from .unjudged import Summary

_judged_sessions: list[pytest.Config] = []


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "leakline(exempt=False, **budgets): exempt a test, or allow it heap='4M', fd=2",
    )
    if _judged_sessions:
        return  # A session that a test starts in this process is part of that test.
    try:
        tracer = Tracer()
    except AttributeError:
        return  # This child dropped the preload, and the gate lists it as untraced.
    if not tracer.mark():
        return
    _judged_sessions.append(config)
    config.add_cleanup(_judged_sessions.clear)
    meter, protocol = Meter(tracer), Protocol()
    watcher, repeater = Watcher(meter), Repeater(protocol)
    judge = Judge(meter, protocol, watcher, repeater, os.environ["LEAKLINE_OUT"])
    for plugin in (meter, protocol, watcher, repeater, judge, Summary()):
        config.pluginmanager.register(plugin, f"leakline-{type(plugin).__name__.lower()}")
