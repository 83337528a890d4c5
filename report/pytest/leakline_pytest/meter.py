"""Measures what one run of a test changes."""

from __future__ import annotations

import contextlib
import gc
import sys
import warnings
from collections.abc import Generator, Iterator

import pytest
from _pytest.fixtures import FixtureDef

from .tracer import Amount, Change, Tracer


@contextlib.contextmanager
def complaints_dropped() -> Iterator[None]:
    """pytest would charge these warnings and finalizers' errors to whichever test comes next."""
    with warnings.catch_warnings(record=True), pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "unraisablehook", lambda unraisable: None)
        yield


def collect_garbage() -> None:
    with complaints_dropped():
        gc.collect()


class Meter:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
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
            collect_garbage()
            self._of_wider_fixtures.append((-1, self._tracer.changes()))

    def start(self) -> int:
        """Returns this process's id in the trace."""
        self._of_wider_fixtures.clear()
        return self._tracer.mark()

    def read(self) -> dict[int, Change]:
        changes = self._tracer.changes()
        for sign, part in self._of_wider_fixtures:
            for cell, change in part.items():
                total = changes.get(cell) or change._replace(held=Amount(), collected=Amount())
                held, collected = (
                    total.held.plus(change.held, sign),
                    total.collected.plus(change.collected, sign),
                )
                changes[cell] = total._replace(held=held, collected=collected)
        return changes
