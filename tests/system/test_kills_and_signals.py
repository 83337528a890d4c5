"""SIGKILL at any moment, and snapshot signals without pause."""

import os
import random
import signal
import time

import pytest

from harness import ALLOCATORS, exact_only, line_of, over_allocator, wait_until

pytestmark = pytest.mark.usefixtures("both_modes")

STORM = "native/storm.c"
STOPPED = os.WSTOPPED | os.WNOHANG
WINDOWS = 2 * 1024


def churned(report):
    sites = report.sites_in("churn.c", "heap")
    return sum(s["count"] for s in sites if s["stack"][0]["function"] in ("left", "right"))


@pytest.mark.parametrize("allocator", ["glibc", *ALLOCATORS])
@exact_only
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
        assert result.status == (0 if job.has_trace() else 2), result


@exact_only
def test_signal_storm(tracer, build, scale):
    job = tracer.start_preloaded(build(STORM))
    assert job.read_line() == "ready"
    for _ in range(scale(200, 1000)):
        job.signal(signal.SIGUSR1)
        time.sleep(0.003)
    report = job.finish().expect(0).report
    assert report.complete

    # A burst of ten is allowed, and then one a second.
    numbers = [snapshot["number"] for snapshot in report.snapshots]
    assert 1 < len(numbers) <= 11 + report.seconds
    assert numbers == list(range(1, len(numbers) + 1))
    for number in numbers[:: scale(3, 1)]:
        snapshot = job.report("--at", number)
        assert snapshot.complete
        assert snapshot.at(line_of(STORM, "held"), "heap") == (1, 4321)
        count, size = snapshot.at(line_of(STORM, "churn"), "heap")
        assert count in (0, 1, 2)
        assert size in (0, 1000, 2000)


def test_sigstop_during_a_snapshot_stops_every_thread(tracer, build, scale):
    chance = random.Random(0)
    for _ in range(scale(6, 100)):
        job = tracer.start_preloaded(build(STORM))
        assert job.read_line() == "ready"
        for _ in range(10):
            job.signal(signal.SIGUSR1)
            time.sleep(chance.uniform(0, 0.001))
            job.signal(signal.SIGSTOP)
            wait_until(lambda job=job: os.waitid(os.P_PID, job.pid, STOPPED), "the stop")
            job.signal(signal.SIGCONT)
        assert job.finish().expect(0).report.complete


@pytest.mark.parametrize("how", ["raise", "kill", "timer", "worker", "sigwait"])
def test_a_programs_own_signal_takes_no_snapshot(tracer, build, how):
    result = tracer.run(build("native/own_signals.c"), how).expect(0)
    assert not result.report.snapshots


def test_a_program_without_a_handler_can_ask_for_snapshots(tracer, build):
    result = tracer.run(build("native/own_signals.c"), "no_handler").expect(0)
    assert 10 <= len(result.report.snapshots) <= 11 + result.report.seconds
    assert result.stderr.count("take no snapshot") == 1


@pytest.mark.parametrize("how", ["execv", "execvp", "vfork", "posix_spawnp", "system", "popen"])
def test_a_snapshot_signal_kills_no_starting_program(tracer, build, how):
    result = tracer.preload(build("native/start_under_fire.c"), how, mode="auto")
    assert result.expect(0).stdout == "ok\n"


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["traced", "static"])
def test_a_started_program_gets_its_parents_signal_mask(tracer, build, python, flags):
    script = """
import os, signal, subprocess, sys
for blocked in [], [signal.SIGUSR1], [signal.SIGUSR2], signal.valid_signals():
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    subprocess.run(sys.argv[1:])
    os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, setsigmask=[2]), 0)
"""
    command = [python, "-c", script, build("native/start_under_fire.c", *flags), "show_mask"]
    assert tracer.preload(*command).expect(0).stdout == tracer.untraced(*command).stdout
