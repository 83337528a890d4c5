"""The job's memory and what it holds, against the kernel's own numbers."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import PROGRAMS, ci, environment, line_of, wait_until

MIB = 1 << 20
PYTHON = PROGRAMS / "python"


@pytest.fixture(params=["run", "preload"])
def start(request, tracer):
    """Starts a job in auto mode, with or without the watcher."""
    if request.param == "run":
        return lambda *command: tracer.start_under("run", *command)
    return lambda *command: tracer.start_preloaded(*command, mode="auto")


def running(report):
    return [process["pid"] for process in report.processes if process["state"] == "running"]


def kernel_numbers(pids):
    """Memory, descriptors and threads. Pages of files that other jobs also map count in full."""

    def kib(pid, file, field):
        return int(
            re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)[1]
        )

    private = sum(kib(pid, "smaps_rollup", f) for pid in pids for f in ("Pss_Anon", "Pss_Shmem"))
    least = private + sum(kib(pid, "smaps_rollup", "Pss_File") for pid in pids)
    most = private + max(kib(pid, "status", "RssFile") for pid in pids)
    return (
        (least * 1024, max(least, most) * 1024),
        sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids),
        sum(len(os.listdir(f"/proc/{pid}/task")) for pid in pids),
    )


def assert_agrees_with_the_kernel(job):
    """Compares at a moment when the job's descriptors and threads stand still."""

    def compare():
        pids = running(job.report())
        before = kernel_numbers(pids)
        report = job.report()
        return (
            kernel_numbers(pids)[1:] == before[1:] and running(report) == pids and (report, before)
        )

    report, ((least, most), descriptors, threads) = wait_until(compare, "the job to stand still")
    assert 0.9 * least <= report.memory["end"] <= 1.1 * most
    assert (report.held["fd"]["count"], report.held["thread"]["count"]) == (descriptors, threads)


def wait_for(job, condition):
    wait_until(lambda: job.has_trace() and condition(job.report()), "the job to get there")


def test_a_process_that_waits(start, python):
    job = start(python, PYTHON / "holds_and_waits.py")
    job.read_line()
    since = job.report_once(lambda report: (report.memory["end"] or 0) > 200 * MIB).seconds
    assert_agrees_with_the_kernel(job)
    until = job.report_once(lambda report: report.seconds > since + 3).seconds
    report = job.finish().expect(0).report
    assert report.memory["peak"] == pytest.approx(210 * MIB, rel=0.1)
    assert report.processes[0]["peak_bytes"] == pytest.approx(210 * MIB, rel=0.1)
    assert report.most["fd"]["count"] >= 300
    assert all(held["count"] == 0 for held in report.held.values())
    # Without a watcher nothing is measured during the wait, so the curve has a gap there.
    waiting = [
        size for seconds, size in report.memory["curve"] if since + 0.5 < seconds < until - 0.5
    ]
    assert all(size > 200 * MIB for size in waiting)
    assert waiting or "run" not in job.process.args


def test_pages_that_forks_share_count_once(start, python):
    job = start(python, PYTHON / "forked_readers.py")
    wait_for(job, lambda report: len(running(report)) == 9)
    assert_agrees_with_the_kernel(job)
    result = job.finish().expect(0)
    assert result.report.memory["peak"] == pytest.approx(
        int(result.stdout.split()[-1]) * MIB, rel=0.1
    )


@pytest.mark.parametrize("copied", [0, 200])
def test_a_large_workers_copies_are_estimated(tracer, python, copied):
    script = f"""if 1:
        import os, time
        data = bytearray(b"x") * (400 << 20)
        if os.fork():
            os.wait()
            os._exit(0)
        for step in range(50):
            for at in range(step * {copied * MIB // 50}, (step + 1) * {copied * MIB // 50}, 4096):
                data[at] = 0
            bytes(9999), time.sleep(0.03)
        os._exit(0)"""
    report = tracer.run(python, "-c", script).expect(0).report
    found = sum(e["bytes"] for e in report.explanations if e["cause"] == "copy-on-write")
    assert found == pytest.approx(copied * MIB, rel=0.15)


def test_three_workers(start, python):
    job = start(python, PYTHON / "three_workers.py")
    wait_for(job, lambda report: (report.memory["end"] or 0) > 30 * MIB)
    pids = running(job.report())
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    assert_agrees_with_the_kernel(job)
    for pid in reversed(pids):
        os.kill(pid, signal.SIGCONT)
    job.finish().expect(0)


@pytest.mark.full
def test_a_data_loader_in_its_twelfth_epoch(start, torch_python):
    job = start(torch_python, PYTHON / "loader.py")
    job.read_line()
    assert_agrees_with_the_kernel(job)
    assert len(running(job.report())) == 3
    assert not job.finish("\n").expect(0).report.findings


def test_the_rise_is_accounted_for_by_line(start, python):
    result = start(python, PYTHON / "rises.py", "steady").finish().expect(0)
    report, memory = result.report, result.report.memory
    assert sum(memory["rise"].values()) == memory["end"] - memory["start"]
    assert memory["rise"]["lines"] == pytest.approx(60 * MIB, rel=0.15)
    line = line_of("python/rises.py", "step")
    assert line.matches(report.sites[memory["lines"][0]["site"]]["blame"])


def test_batches_from_workers_are_in_the_account(tracer, torch_python):
    report = tracer.run(torch_python, PYTHON / "keeps_batches.py").expect(0).report
    memory = report.memory
    # Of the 50 MiB, the first may count as the workers' start-up.
    assert 20 * MIB < memory["rise"]["lines"] < 55 * MIB
    line = line_of("python/keeps_batches.py", "loader")
    assert line.matches(report.sites[memory["lines"][0]["site"]]["blame"])
    assert report.findings[0]["count_per_step"] in (None, pytest.approx(1, rel=0.05))


def test_the_account_ends_before_the_workers_do(tracer, python):
    memory = tracer.run(python, PYTHON / "rises.py", "worker_ends_first").expect(0).report.memory
    assert memory["end"] == pytest.approx(memory["peak"], rel=0.05)
    assert memory["rise"]["lines"] > 50 * MIB


def test_a_finding_has_each_of_the_interpreters_ways_to_its_blocks(tracer, python):
    job = [python, PYTHON / "rises.py", "changing_way_through_the_interpreter"]
    report = tracer.run(*job, options=["--mode", "exact"]).expect(0).report
    (finding,) = report.findings_at(line_of("python/rises.py", "either"))
    held = sum(site["before_teardown"]["bytes"] for site in report.sites_of(finding))
    assert held == pytest.approx(50 * MIB, rel=0.02)


def test_the_account_ends_before_a_slow_shutdown(start, python):
    report = start(python, PYTHON / "rises.py", "slow_to_shut_down").finish().expect(0).report
    assert report.memory["rise"]["lines"] == pytest.approx(56 * MIB, rel=0.15)
    line = line_of("python/rises.py", "blocks")
    assert line.matches(report.sites[report.memory["lines"][0]["site"]]["blame"])


@ci
def test_pages_of_a_librarys_own_mapping(start):
    python = environment("python-3.14t", "python")
    (finding,) = start(python, PYTHON / "rises.py", "steady").finish().expect(0).report.findings
    assert finding["reasons"] == ["growing"]
    assert "python" in finding["library"]
    assert finding["grown"]["bytes"] > 40 * MIB


def test_buffer_that_was_replaced_just_before_the_end_counts_once(tracer, build):
    source = "native/replaced_at_the_end.c"
    sites = tracer.trace(build(source)).sites_at(line_of(source, "held"), "heap")
    assert [site["before_teardown"] for site in sites] == [{"count": 1, "bytes": 4 << 20}]
