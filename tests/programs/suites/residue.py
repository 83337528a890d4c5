"""What the suites leave behind, to make the plugin repeat a test."""

import os

_cache = {}


def warm_up():
    """Keeps one descriptor for the calling test. Returns whether this is its first run."""
    test = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
    is_first = test not in _cache
    if is_first:
        _cache[test] = os.open(os.devnull, os.O_RDONLY)
    return is_first


def leak():
    os.open(os.devnull, os.O_RDONLY)  # @leak
