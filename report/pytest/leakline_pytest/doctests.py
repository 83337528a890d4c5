"""What a doctest needs in order to be repeated and blamed like any other test."""

from __future__ import annotations

import re

import pytest

from .tracer import Line


def namespace_of(item: pytest.Item) -> dict[str, object]:
    """doctest empties this after a run. Any other test has an empty one of no consequence."""
    test = getattr(item, "dtest", None)
    return test.globs if test else {}


def locate(item: pytest.Item, line: Line) -> Line:
    """Turns a line of one of the item's examples into the line of the file that holds it."""
    test = getattr(item, "dtest", None)
    match = re.fullmatch(r"<doctest (.*)\[(\d+)\]>", line.file)
    if test is None or test.lineno is None or match is None or match[1] != test.name:
        return line
    start = test.lineno + test.examples[int(match[2])].lineno
    return Line(str(item.path), start + line.number, test.name)
