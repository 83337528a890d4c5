"""Under `leakline run` a job gets signals, stops and ends as it would untraced."""

import os
import shutil
import signal
import subprocess
from signal import SIGCONT, SIGINT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGWINCH

import pytest

from harness import LEAKLINE, machine_cannot, state_of, wait_until

SOURCE = "native/signal_counter.c"


def to_us(job, number):
    job.signal(number)


def to_the_group(job, number):
    os.killpg(job.pid, number)


def to_everyone(job, number, reverse=False):
    for pid in sorted(job.members(), reverse=reverse):
        os.kill(pid, number)


def to_everyone_youngest_first(job, number):
    to_everyone(job, number, reverse=True)


def by_command_line(job, number):
    pattern = ["--session", str(job.pid), "-f", "signal_counter"]
    subprocess.run(["pkill", f"-{number:d}", *pattern], check=True)


def by_our_name(job, number):
    subprocess.run(["pkill", f"-{number:d}", "--session", str(job.pid), "leakline"], check=True)


@pytest.fixture
def start(tracer, build):
    def start(how, *flags):
        job = tracer.start_under("run", build(SOURCE, *flags), how, env={"LEAKLINE_QUIET": 1})
        job.command_pid = int(job.read_line())
        return job

    return start


def assert_each_arrives_once(job, send, numbers):
    for number in numbers:
        send(job, number)
        assert job.read_line() == str(number.value)
    # Signals are passed on in order, so any second copy comes before this one.
    job.signal(SIGWINCH)
    assert job.read_line() == str(SIGWINCH.value)
    assert job.finish().expect(0).stdout == ""


@pytest.mark.parametrize("number", [SIGINT, SIGTERM, SIGUSR1], ids=lambda number: number.name)
def test_100_group_signals(start, number):
    assert_each_arrives_once(start("handler"), to_the_group, [number] * 100)


@pytest.mark.parametrize("how", ["handler", "own_group"])
@pytest.mark.parametrize(
    "send",
    [to_us, to_the_group, to_everyone, to_everyone_youngest_first, by_command_line, by_our_name],
)
def test_every_way_to_send(start, how, send):
    assert_each_arrives_once(start(how), send, [SIGINT, SIGTERM, SIGUSR1])


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["traced", "static"])
@pytest.mark.parametrize("how", ["handler", "signalfd", "sigwait"])
def test_the_snapshot_signal_reaches_a_job_that_listens(start, how, flags):
    assert_each_arrives_once(start(how, *flags), to_us, [SIGUSR1] * 2)


def test_the_snapshot_signal_arrives_though_the_snapshot_fails(start):
    job = start("handler")
    shutil.rmtree(job.folder)
    assert_each_arrives_once(job, to_us, [SIGUSR1])


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["traced", "static"])
def test_the_snapshot_signal_spares_a_job_that_does_not_listen(start, flags):
    job = start("deaf", *flags)
    job.signal(SIGUSR1)
    job.signal(signal.SIGPWR)
    assert job.wait() == -signal.SIGPWR
    assert job.finish().stdout == ""


@pytest.mark.parametrize(
    ("number", "stopped", "continued"),
    [
        (SIGTSTP, "us", "us"),
        (SIGTSTP, "group", "group"),
        (SIGSTOP, "us", "us"),
        (SIGSTOP, "group", "group"),
        (SIGSTOP, "job", "job"),
        (SIGSTOP, "job", "us"),
    ],
)
def test_stop_and_continue(tracer, build, python, number, stopped, continued):
    # The kernel drops SIGTSTP in a group that has no parent in its session.
    shell = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], process_group=0))"
    job = tracer.start(python, "-c", shell, LEAKLINE, "run", "--", build(SOURCE), "handler")
    command = int(job.read_line())
    us = os.getpgid(command)
    targets = {"us": us, "group": -us, "job": command}
    for _ in range(2):
        os.kill(targets[stopped], number)
        wait_until(lambda: state_of(us) == state_of(command) == "T", "both to stop")
        os.kill(targets[continued], SIGCONT)
        wait_until(lambda: state_of(us) == state_of(command) == "S", "both to continue")
    job.finish().expect(0)


def test_sigkill_ends_the_job(start):
    job = start("handler")
    job.signal(signal.SIGKILL)
    wait_until(lambda: not job.members(), "the job and our helpers to end")


def test_as_pid_1_orphans_are_waited_for(tracer):
    as_init = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if tracer.untraced(*as_init, "true").status != 0:
        machine_cannot("make a pid namespace")
    script = """
        for i in $(seq 20); do (true &); done
        for i in $(seq 99); do grep -qs State:.Z /proc/[0-9]*/status || exit 7; sleep 0.1; done"""
    tracer.untraced(*as_init, LEAKLINE, "run", "--", "sh", "-c", script).expect(7)


@pytest.mark.parametrize("where", ["cd /proc", "mkdir gone && cd gone && rmdir ../gone"])
def test_the_job_runs_where_no_trace_can_be_written(tracer, where):
    script = f'{where} && exec "$0" run -- sh -c "echo hello; exit 7"'
    result = tracer.untraced("sh", "-c", script, LEAKLINE).expect(7)
    assert result.stdout == "hello\n"
    assert "runs untraced" in result.stderr
