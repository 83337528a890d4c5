"""What the plugin needs to know of pytest's items, and of doctests among them."""

from __future__ import annotations

import re

import pytest

from .tracer import Line


def key_of(item: pytest.Item) -> str:
    """A name that, unlike a node id outside the root folder, does not depend on the arguments."""
    return f"{item.path}::{item.nodeid.partition('::')[2]}"


def clear_instance(item: pytest.Item) -> None:
    """pytest keeps a test method's instance, with whatever the test has stored in it."""
    if isinstance(item, pytest.Function) and type(item.parent) is pytest.Class:
        instance = item.instance
        if type(instance) is item.cls:
            getattr(instance, "__dict__", {}).clear()
    elif getattr(item, "_instance", True) is None:
        delattr(item, "_instance")  # pytest 8.2 would take None for the new one.


def doctest_namespace(item: pytest.Item) -> dict[str, object]:
    """A doctest's globals, which doctest empties after a run. Empty for any other test."""
    test = getattr(item, "dtest", None)
    return test.globs if test else {}


def place_of_example(item: pytest.Item, line: Line) -> str:
    """For a line of one of a doctest's examples, its place in the file. Otherwise nothing."""
    test = getattr(item, "dtest", None)
    match = re.fullmatch(r"<doctest (.*)\[(\d+)\]>", line.file)
    if test is None or test.lineno is None or match is None or match[1] != test.name:
        return ""
    return f"{item.path}:{test.lineno + test.examples[int(match[2])].lineno + line.number}"
