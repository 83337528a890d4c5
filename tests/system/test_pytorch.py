"""Real PyTorch jobs."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import PROGRAMS, Amount, line_of, open_files, wait_until

TRAIN = PROGRAMS / "workloads" / "train.py"


def torch_segments(pids):
    held = [f"{Path(f'/proc/{pid}/maps').read_text()} {' '.join(open_files(pid))}" for pid in pids]
    return set(re.findall(r"/dev/shm/torch_\w+", " ".join(held)))


def is_stopped(pid):
    return "T (stopped)" in Path(f"/proc/{pid}/status").read_text()


def test_two_snapshots_and_sigkill(tracer, torch_python):
    script = PROGRAMS / "cases" / "loader_fd.py"
    job = tracer.start_preloaded(torch_python, script, "leaky", 900, mode=None)
    for count in (50, 100, 150):
        wait_until(lambda count=count: len(torch_segments([job.pid])) > count, "batches")
        if count < 150:
            job.signal(signal.SIGUSR1)
    (worker,) = map(int, Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split())
    os.killpg(job.pid, signal.SIGSTOP)
    wait_until(lambda: is_stopped(job.pid) and is_stopped(worker), "the job to stop")
    open_now, segments = len(open_files(job.pid)), len(torch_segments([job.pid, worker]))
    job.kill()
    wait_until(lambda: "running" not in job.report("--top", 1).states(), "the worker to die")

    report = job.report()
    killed = {p["pid"]: p for p in report.processes if p["state"] == "killed"}
    assert set(killed) == {job.pid, worker}
    assert [snapshot["number"] for snapshot in report.snapshots] == [1, 2]
    line = line_of("cases/loader_fd.py", "acquire")
    counts = [job.report("--at", n, "--top", 20).at(line, "fd").count for n in (1, 2)]
    assert 50 <= counts[0] < counts[1] < report.at(line, "fd").count

    # Each process may have stopped between a system call and its record.
    trainer = killed[job.pid]
    ours = Amount.of(
        s for s in report.sites if s["kind"] == "fd" and trainer["id"] in s["processes"]
    )
    assert ours.count + trainer["inherited_fds"] == pytest.approx(open_now, abs=1)
    shared = Amount.of(
        s for s in report.sites if s["kind"] == "shm" and "torch_" in str(s["names"])
    )
    assert shared.count == pytest.approx(segments, abs=2)


def test_same_loss_in_every_mode(tracer, torch_python, scale):
    command = [torch_python, TRAIN, scale(20, 400)]
    loss = tracer.untraced(*command).expect(0).stdout
    assert loss.startswith("loss ")
    for mode in ("exact", "sampled", "auto"):
        assert tracer.preload(*command, mode=mode).expect(0).stdout == loss, mode


@pytest.mark.full
def test_healthy_trainer_passes_the_gate(tracer, torch_python, scale):
    for _ in range(scale(1, 10)):
        assert tracer.check(torch_python, TRAIN).expect(0).stdout.startswith("loss ")


@pytest.mark.parametrize("case", ["loader_fd", "worker_cache"])
def test_loader_never_hangs(tracer, torch_python, scale, case):
    for _ in range(scale(1, 30)):
        script = PROGRAMS / "cases" / f"{case}.py"
        folder = tracer.preload(torch_python, script, "leaky", scale(20, 200)).expect(0).folder
        assert tracer.report(folder, "--top", 1).complete
