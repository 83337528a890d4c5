"""Needs pytest's popular plugins. The tests named test_leaks_* leak, and no others."""

import asyncio
import itertools
import time

import pytest
from residue import leak, warm_up

flaky_runs, leaky_runs, unjudged_runs = (itertools.count(1) for _ in range(3))


@pytest.fixture(scope="module", autouse=True)
def server():
    yield
    print("the server stops")


@pytest.mark.timeout(1.5)
def test_leaks_slowly():
    leak()
    time.sleep(0.4)


@pytest.mark.timeout(1.5, method="thread")
def test_leaks_slowly_beside_a_timer_thread():
    leak()
    time.sleep(0.4)


@pytest.mark.timeout(0.2)
def test_times_out():
    time.sleep(60)


@pytest.mark.timeout(1, method="thread", func_only=True)
def test_unjudged_hangs():
    if not warm_up():
        time.sleep(60)


@pytest.mark.flaky(reruns=2)
def test_flaky():
    warm_up()
    assert next(flaky_runs) > 1


@pytest.mark.flaky(reruns=1)
def test_leaks_and_fails_every_other_run():
    leak()
    assert next(leaky_runs) % 2 == 0


def test_subtests(subtests):
    warm_up()
    with subtests.test("passes"):
        print("in a subtest")
    with subtests.test("skips"):
        pytest.skip("skipped")


def test_subtest_fails(subtests):
    warm_up()
    for number in range(2):
        with subtests.test(number=number):
            assert number == 0


def test_unjudged_subtest(subtests):
    with subtests.test():
        assert warm_up()


def test_leaks_in_a_subtest(subtests):
    with subtests.test():
        leak()


@pytest.mark.asyncio
async def test_awaits():
    warm_up()
    await asyncio.sleep(0)


@pytest.mark.asyncio
async def test_leaks_in_a_coroutine():
    await asyncio.sleep(0)
    leak()


@pytest.mark.xfail
def test_leaks_and_passes_unexpectedly():
    leak()


@pytest.mark.flaky(reruns=1)
def test_unjudged_despite_retries():
    warm_up()
    assert next(unjudged_runs) == 1
