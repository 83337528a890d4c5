"""The tests named test_unjudged_* leave something, and pass only on their first run."""

import os
import unittest

import pytest
from residue import warm_up


@pytest.fixture(scope="module", autouse=True)
def server():
    yield
    print("the server stops")


@pytest.fixture
def once():
    assert warm_up()


def test_unjudged_fails():
    assert warm_up()


def test_unjudged_skips():
    if not warm_up():
        pytest.skip("done already")


def test_unjudged_exits():
    if not warm_up():
        pytest.exit("done already")


def test_unjudged_dies():
    if not warm_up():
        os._exit(1)


def test_unjudged_setup(once):
    pass


def test_repeatable():
    warm_up()


class Case(unittest.TestCase):
    def test_unjudged_case(self):
        self.assertTrue(warm_up())
