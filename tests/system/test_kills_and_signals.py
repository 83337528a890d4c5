"""SIGKILL at any moment, and snapshot signals without pause."""

import os
import random
import signal
import time

import pytest

from harness import ALLOCATORS, line_of, over_allocator, wait_until

STORM = "native/storm.c"
WINDOWS = 2 * 1024


def churned(report):
    sites = report.sites_in("churn.c", "heap")
    return sum(s["count"] for s in sites if s["stack"][0]["function"] in ("left", "right"))


@pytest.mark.parametrize("allocator", ["glibc", *ALLOCATORS])
def test_sigkill_leaves_a_current_trace(tracer, build, scale, allocator):
    program, chance = build("workloads/churn.c", "-O2"), random.Random(allocator)
    for _ in range(scale(4, 200)):
        job = tracer.start_preloaded(program, 10**12, 2, env=over_allocator(allocator))
        wait_until(
            lambda job=job: job.has_trace() and churned(job.report()) >= WINDOWS - 2, "churn"
        )
        time.sleep(chance.uniform(0, 0.1))
        report = job.kill().expect(-signal.SIGKILL).report
        assert report.complete
        assert report.states() == ["killed"]
        assert abs(churned(report) - WINDOWS) <= 2


def test_sigkill_during_start_up(tracer, build, scale):
    program, chance = build("workloads/churn.c", "-O2"), random.Random(0)
    for _ in range(scale(10, 200)):
        job = tracer.start_preloaded(program, 10**12, 2)
        time.sleep(chance.uniform(0, 0.005))
        job.kill()
        result = tracer.cli("report", job.folder)
        assert result.status == 0 or (result.status == 2 and result.stderr)


def test_signal_storm(tracer, build, scale):
    job = tracer.start_preloaded(build(STORM))
    assert job.read_line() == "ready"
    signals = scale(200, 1000)
    for _ in range(signals):
        job.signal(signal.SIGUSR1)
        time.sleep(0.003)
    report = job.finish().expect(0).report
    assert report.complete

    # Signals that arrive together are one to the kernel, so there may be fewer snapshots.
    numbers = [snapshot["number"] for snapshot in report.snapshots]
    assert 1 < len(numbers) <= signals
    assert numbers == list(range(1, len(numbers) + 1))
    for number in numbers[:: scale(10, 1)]:
        snapshot = job.report("--at", number)
        assert snapshot.complete
        assert snapshot.at(line_of(STORM, "held"), "heap") == (1, 4321)
        count, size = snapshot.at(line_of(STORM, "churn"), "heap")
        assert count in (0, 1, 2)
        assert size in (0, 1000, 2000)


def test_sigstop_during_a_snapshot_stops_every_thread(tracer, build, scale):
    job, chance = tracer.start_preloaded(build(STORM)), random.Random(0)
    assert job.read_line() == "ready"
    for _ in range(scale(60, 1000)):
        job.signal(signal.SIGUSR1)
        time.sleep(chance.uniform(0, 0.001))
        job.signal(signal.SIGSTOP)
        wait_until(lambda: os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WNOHANG), "the stop")
        job.signal(signal.SIGCONT)
    assert job.finish().expect(0).report.complete
