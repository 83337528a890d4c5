"""Lists the tests that could not be judged, in pytest's summary and its JUnit file."""

from __future__ import annotations

import pytest
from _pytest.terminal import TerminalReporter

_PROPERTY = "leakline_not_judged"


def note(teardown: pytest.TestReport, why: str) -> None:
    """The JUnit file takes its properties from this report, and xdist's workers send them on."""
    teardown.user_properties.append((_PROPERTY, why))


class Summary:
    def __init__(self) -> None:
        self._lines: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for entry in getattr(report, "user_properties", ()):
            if entry[0] == _PROPERTY:
                self._lines.append(f"NOT JUDGED {report.nodeid} - {entry[1]}")

    def pytest_terminal_summary(self, terminalreporter: TerminalReporter) -> None:
        if self._lines:
            terminalreporter.section("leakline could not judge", yellow=True)
        for line in self._lines:
            terminalreporter.line(line)
