"""Divides what the process acquires and releases among its tests."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import Any

import pytest

from .tracer import RawChange, Tracer, unpack


def add_up(parts: Iterable[bytes]) -> dict[int, RawChange]:
    """By cell."""
    sums: dict[int, RawChange] = {}
    for part in parts:
        for raw in unpack(part):
            old = sums.get(raw.cell)
            sums[raw.cell] = (
                raw if old is None else RawChange(*raw[:4], *map(sum, zip(raw[4:], old[4:])))
            )
    return sums


class Meter:
    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer
        self.of_wider_fixtures: list[bytes] = []
        self._of_test: list[bytes] = []
        self._is_in_wider_fixture = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, None, None]:  # noqa: ANN401
        """What a fixture of wider scope acquires is not the doing of the test that came first."""
        is_outermost = fixturedef.scope != "function" and not self._is_in_wider_fixture
        if is_outermost:
            self._of_test.append(self.tracer.take_changes())
            self._is_in_wider_fixture = True
        yield
        if is_outermost:
            self._is_in_wider_fixture = False
            self.of_wider_fixtures.append(self.tracer.take_changes())

    def take(self) -> list[bytes]:
        """The changes since the last call, but for those of wider fixtures."""
        parts, self._of_test = self._of_test, []
        return [*parts, self.tracer.take_changes()]
