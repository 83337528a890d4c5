"""A suite for `check --pytest`. The tests named test_leaks_* must fail, and no others."""

import ctypes
import functools
import mmap
import os

import pytest

malloc = ctypes.CDLL(None).malloc
kept = []


def leak_descriptors(count):
    for _ in range(count):
        os.open(os.devnull, os.O_RDONLY)  # @descriptor


@functools.lru_cache(maxsize=None)
def table():
    return bytearray(8 << 20), open(os.devnull)


@pytest.fixture(scope="module")
def wide():
    with open(os.devnull) as file:
        yield bytearray(8 << 20), file


@pytest.fixture
def narrow():
    with open(os.devnull) as file:
        yield bytearray(8 << 20), file


def test_leaks_heap():
    malloc(2 << 20)  # @heap


def test_leaks_descriptor():
    leak_descriptors(1)


def test_leaks_mapping():
    kept.append(mmap.mmap(-1, 2 << 20))  # @mapping


@pytest.mark.leakline(fd=2)
def test_leaks_beyond_its_budget():
    leak_descriptors(3)


@pytest.mark.leakline(heap="4M", fd=2)
def test_within_its_budget():
    malloc(2 << 20)
    leak_descriptors(2)


@pytest.mark.leakline(exempt=True)
def test_exempt():
    malloc(2 << 20)
    leak_descriptors(1)


def test_first_use_cache():
    assert table()


def test_wider_fixture(wide):
    assert wide


def test_own_fixture(narrow):
    assert narrow


def test_temporary_memory():
    assert len(bytearray(8 << 20))
