"""Makes fixtures of wider scope outlast the repeats of the last test that needs them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import cast

import pytest
from _pytest.runner import check_interactive_exception

from .protocol import hook_of

__tracebackhide__ = True

# The other plugins have seen this test's teardown, and would not expect a second one.
_TEARDOWN_PLUGINS = (
    "runner",
    "capturemanager",
    "logging-plugin",
    "unraisableexception",
    "threadexception",
)


def keep(patch: pytest.MonkeyPatch, item: pytest.Item) -> None:
    state = item.session._setupstate
    tear_down_for = state.teardown_exact
    patch.setattr(state, "teardown_exact", lambda _: tear_down_for(cast(pytest.Item, item.parent)))


def keep_if(patch: pytest.MonkeyPatch, item: pytest.Item, is_needed: Callable[[], bool]) -> None:
    """Once the test's own fixtures are down, asks whether to keep the wider ones."""
    state = item.session._setupstate
    tear_down_for = state.teardown_exact

    def tear_down(nextitem: pytest.Item | None) -> None:
        try:
            tear_down_for(cast(pytest.Item, item.parent))
        except BaseException as error:
            # Raised again as a finalizer's, it joins any wider fixture's error in pytest's way.
            state.stack[item] = ([functools.partial(_raise, error)], None)
        else:
            if is_needed():
                return
        tear_down_for(nextitem)

    patch.setattr(state, "teardown_exact", tear_down)


def _raise(error: BaseException) -> None:
    raise error


def are_due(item: pytest.Item, nextitem: pytest.Item | None) -> bool:
    return nextitem is None or item.parent not in nextitem.listchain()


def tear_down_kept(
    item: pytest.Item, nextitem: pytest.Item | None, report: pytest.TestReport
) -> None:
    """Adds the output, time and outcome to `report`, which is that of the test's teardown."""
    # The logging plugin's teardown needs what its setup stores.
    hook_of(item, "pytest_runtest_setup", "logging-plugin")(item=item)
    teardown = hook_of(item, "pytest_runtest_teardown", *_TEARDOWN_PLUGINS)
    earlier_sections = len(item._report_sections)
    call = pytest.CallInfo.from_call(
        lambda: teardown(item=item, nextitem=nextitem),
        "teardown",
        reraise=(pytest.exit.Exception, KeyboardInterrupt),
    )
    report.duration += call.duration
    report.sections += pytest.TestReport.from_item_and_call(item, call).sections[earlier_sections:]
    if call.excinfo is None:
        return
    late = item.ihook.pytest_runtest_makereport(item=item, call=call)
    if report.failed:
        report.sections.append(("Also in teardown", late.longreprtext))
    else:
        vars(report).update(vars(late), duration=report.duration, sections=report.sections)
    if check_interactive_exception(call, late):
        item.ihook.pytest_exception_interact(node=item, call=call, report=late)
