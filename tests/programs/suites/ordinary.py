"""Every sort of outcome and output, from tests that get repeated. None of them leaks."""

import logging
import os
import unittest
import warnings

import pytest
from residue import warm_up

events = []


@pytest.fixture(scope="module", autouse=True)
def server():
    events.append("server")
    yield
    print("the server stops")
    logging.warning("the server has stopped")
    warnings.warn("the server was in use", stacklevel=1)


@pytest.fixture(scope="class")
def breaks():
    yield
    print("about to break")
    raise OSError("the class's teardown broke")


@pytest.fixture(scope="class")
def skips():
    yield
    pytest.skip("the class's teardown skipped")


@pytest.fixture(scope="class", params=["a", "b"])
def variant(request):
    events.append(request.param)
    with open(os.devnull) as file:
        yield file


@pytest.fixture
def breaks_alone():
    yield
    raise OSError("the test's teardown broke")


def test_reports(request, record_property, record_testsuite_property, cache):
    is_first = warm_up()
    print("printed", is_first)
    logging.warning("logged %s", is_first)
    record_property("first", is_first)
    record_testsuite_property("first", is_first)
    cache.set("suite/first", is_first)
    assert cache.get("suite/first", None) == is_first


def test_cache_is_from_the_first_run(cache):
    assert cache.get("suite/first", None)


def test_warns():
    warnings.warn(f"warned {warm_up()}", stacklevel=1)


@pytest.mark.filterwarnings("ignore:filtered")
def test_filters_its_warning():
    warm_up()
    warnings.warn("filtered", stacklevel=1)


def test_finalizer_raises_in_a_cycle():
    class Node:
        def __del__(self):
            warnings.warn("finalized", ResourceWarning, stacklevel=1)

    if not warm_up():
        node = Node()
        node.parent = node


@pytest.mark.xfail
def test_passes_unexpectedly():
    warm_up()


@pytest.mark.xfail(strict=True)
def test_passes_against_a_strict_mark():
    warm_up()


@pytest.mark.xfail
def test_fails_as_expected():
    assert not warm_up()


def test_fails():
    assert not warm_up()


def test_skips():
    warm_up()
    pytest.skip("skipped")


def test_own_teardown_breaks(breaks_alone):
    warm_up()


@pytest.mark.parametrize("act", [warm_up, int], ids=["repeated", "once"])
class TestWiderTeardown:
    def test_breaks(self, breaks, act):
        act()


class TestWiderTeardownAfterRepeats:
    def test_breaks(self, breaks):
        warm_up()


class TestWiderSkip:
    def test_skips(self, skips):
        warm_up()


class TestVariants:
    runs = 0

    def test_has_a_blank_instance(self, variant):
        warm_up()
        self.runs += 1
        assert self.runs == 1


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        events.append("class")
        cls.file = open(os.devnull)
        cls.addClassCleanup(cls.file.close)

    def test_cleans_up(self):
        warm_up()
        self.addCleanup(os.close, os.dup(self.file.fileno()))

    def test_subtests(self):
        warm_up()
        for number in range(2):
            with self.subTest(number=number):
                self.assertFalse(self.file.closed)

    def test_subtests_fail(self):
        warm_up()
        for number in range(2):
            with self.subTest(number=number):
                self.assertEqual(number, 0)


class AsyncCase(unittest.IsolatedAsyncioTestCase):
    async def test_awaits(self):
        warm_up()


def test_wider_fixtures_were_set_up_once():
    warm_up()
    assert len(events) == len(set(events))
