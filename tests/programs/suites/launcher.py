"""Starts pytest on itself, so that a line of the user's is under all that pytest acquires."""

import sys

import pytest

kept = []


class Hoarder:
    """This plugin stands for one that is installed: its hook is no line of the user's."""

    pytest_runtest_call = staticmethod(eval("lambda: kept.append(bytearray(1 << 16))"))


@pytest.fixture(scope="module")
def wide():
    return bytearray(1 << 20)


def test_is_not_repeated(request):
    request.getfixturevalue("wide")
    print("ran", file=sys.__stderr__)


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, "-s", "-p", "no:cacheprovider"], plugins=[Hoarder()]))
