"""Whatever fails in `leakline run`, the job runs on and keeps its status."""

import os
import re
import shutil
import signal

import pytest

from harness import LEAKLINE, PROGRAMS, line_of, name_of, open_files, wait_until

SERVER = PROGRAMS / "python/server.py"


def observer_of(job):
    def find():
        others = [pid for pid in job.members() if pid != job.pid]
        return [pid for pid in others if name_of(pid) == "leakline"]

    (pid,) = wait_until(find, "the observer")
    return pid


@pytest.mark.parametrize(
    "limit",
    [f"--as={mebibytes << 20}" for mebibytes in (32, 40, 48, 64, 96, 160, 352)]
    + [f"--nofile={count}" for count in (4, 5, 6, 7, 9, 12)]
    + ["--fsize=0", "--fsize=20000", "--stack=200000"],
)
def test_under_a_limit(tracer, limit):
    job = ["sh", "-c", "echo done; exit 7"]
    result = tracer.untraced("prlimit", limit, LEAKLINE, "run", "--", *job).expect(7)
    assert result.stdout == "done\n"
    assert 1 <= len(re.findall("^leakline: ", result.stderr, re.M)) <= 2, result.stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=lambda each: each.name)
def test_an_observer_that_dies_or_stalls(tracer, python, number):
    job = tracer.start_under("run", python, SERVER, "leaky")
    pid, observer = int(job.read_line()), observer_of(job)
    os.kill(observer, number)
    if number == signal.SIGKILL:
        assert "the job runs on, with no more warnings" in job.read_error_line()
    job.report_once(lambda report: report.findings)
    job.signal(signal.SIGHUP)
    wait_until(lambda: pid not in job.members(), "the signal to reach the job")
    if number == signal.SIGSTOP:
        os.kill(observer, signal.SIGCONT)
    result = job.finish().expect(-signal.SIGHUP)
    assert "killed by SIGHUP" in result.stderr and str(line_of(SERVER, "reply")) in result.stderr


@pytest.mark.parametrize("what", ["folder", "files"])
@pytest.mark.parametrize(("subcommand", "status"), [("run", 7), ("check", 3)])
def test_a_deleted_trace_gets_one_line_at_once(tracer, python, subcommand, status, what):
    job = tracer.start_under(subcommand, python, SERVER, "fixed")
    job.read_line()
    observer = observer_of(job)
    wait_until(lambda: any(".ledger" in path for path in open_files(observer)), "the watcher")
    if what == "folder":
        shutil.rmtree(job.folder)
    else:
        next(job.folder.glob("*.ledger")).unlink()
    assert f"the trace in {job.folder} is gone" in job.read_error_line()
    result = job.finish().expect(status)
    assert result.stdout == "done\n" and "the trace in" not in result.stderr
    assert not result.report.complete


def test_a_command_without_its_library(tracer):
    result = tracer.untraced(shutil.copy(LEAKLINE, tracer.folder), "run", "sh", "-c", "exit 7")
    assert re.fullmatch(r".*cannot find libleakline.*runs untraced\n", result.expect(7).stderr)


def test_run_inside_run(tracer):
    result = tracer.run(LEAKLINE, "run", "--", "sh", "-c", "exit 7").expect(7)
    assert "killed" not in result.stderr and not result.report.findings
    (warning,) = result.report.warnings
    assert "given a trace of its own" in warning


def test_watching_never_walks_all_of_a_large_jobs_pages(tracer, python):
    """The kernel would hold the lock that mmap needs meanwhile."""
    script = "import os, time\ndata = b'x' * (300 << 20)\nchild = os.fork()\n"
    script += "for _ in range(50): bytes(9999); time.sleep(0.02)\nif child: os.wait()\nos._exit(0)"
    trace_opens = ["strace", "-fqq", "--seccomp-bpf", "-e", "trace=openat", "-o", "opens"]
    job = tracer.start(*trace_opens, LEAKLINE, "run", "-o", "trace", "--", python, "-c", script)
    job.finish().expect(0)
    opens = (tracer.folder / "opens").read_text()
    assert "/pagemap" in opens and "/smaps" not in opens


def test_a_rank_opens_no_file_of_the_others_in_its_folder(tracer):
    rank = [LEAKLINE, "run", "-o", "shared", "--", "sh", "-c", "/bin/true; :"]
    tracer.untraced(*rank).expect(0)
    others = [path.name for path in (tracer.folder / "shared").iterdir()]
    tracer.untraced("strace", "-fqq", "-e", "trace=file", "-o", "calls", *rank).expect(0)
    calls = (tracer.folder / "calls").read_text()
    assert len(others) >= 4 and ".ledger" in calls
    assert not [name for name in others if name in calls]
