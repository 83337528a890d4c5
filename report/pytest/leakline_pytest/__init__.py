"""The pytest plugin of `leakline check --pytest`. PYTEST_DONT_REWRITE

In the user's own process it only measures. Only another run tells a leak from a cache that fills on
first use, so the tests that leave something run again afterwards, in a second process.
"""

from __future__ import annotations

import os

import pytest

from .first_run import FirstRun
from .meter import Meter
from .results import Results
from .settings import SETTINGS
from .tracer import Tracer

# __main__ sets this in the second process, where it has a plugin of its own.
is_busy = False


def _set_busy(is_it: bool) -> None:
    global is_busy
    is_busy = is_it


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "leakline(exempt=False, **budgets): exempt a test, or allow it heap='4M', fd=2",
    )
    # A session that a test starts, in this process or in a child, is part of that test.
    if is_busy or os.environ.get("PYTEST_CURRENT_TEST", "") != SETTINGS["outer_test"]:
        return
    try:
        tracer = Tracer()
    except AttributeError:
        return  # This child dropped the preload, and the gate lists it as untraced.
    if not tracer.process:
        return
    _set_busy(True)
    meter = Meter(tracer)
    first_run = FirstRun(config, meter, Results(tracer.process))
    # Cleanups run in reverse, so these come after those of every other plugin.
    config.add_cleanup(lambda: _set_busy(False))
    config.add_cleanup(first_run.conclude)
    config.pluginmanager.register(meter, "leakline-meter")
    config.pluginmanager.register(first_run, "leakline-first-run")
