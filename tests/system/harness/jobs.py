"""Child processes that cannot outlive their test. The timeouts only turn a hang into a failure."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Callable

import pytest

TIMEOUT = 180


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _stat_fields(pid):
    """What follows the name in /proc/PID/stat, or nothing for a process that has gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []


def open_files(pid):
    """What its descriptors name, without those that it closes meanwhile or has closed by ending."""
    gone = contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError)
    targets = []
    with gone:
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with gone:
                targets.append(os.readlink(link))
    return targets


def name_of(pid):
    """The name of its program, or nothing for a process that has gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/comm").read_text().rstrip("\n")
    return ""


def state_of(pid):
    """The kernel's letter, such as T for stopped. A process that has gone is X."""
    return (_stat_fields(pid) or ["X"])[0]


@dataclass
class Result:
    status: int  # negative for a signal
    stdout: str
    stderr: str
    folder: Path  # the trace, if the command made one
    load: Callable = field(repr=False)

    @cached_property
    def report(self):
        return self.load(self.folder)

    def expect(self, status):
        assert self.status == status, f"status {self.status}\n{self.stdout}\n{self.stderr}"
        return self


class Job:
    """A command in a process group of its own."""

    def __init__(self, command, *, cwd, env, folder, load):
        self.folder, self._load = folder, load
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(
            command, cwd=cwd, env=env, bufsize=0, start_new_session=True, **pipes
        )
        self.pid = self.process.pid

    def has_trace(self):
        """Whether a process has got far enough to be reported."""
        for path in self.folder.glob("*.ledger"):
            with path.open("rb") as ledger:
                if any(ledger.read(8)):  # the magic number
                    return True
        return False

    def report(self, *options):
        return self._load(self.folder, *options)

    def read_line(self):
        assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "no answer"
        line = self.process.stdout.readline().decode()
        assert line, f"the job ended early: {self.finish()}"
        return line.rstrip("\n")

    def read_error_line(self):
        assert select.select([self.process.stderr], [], [], TIMEOUT)[0], "no message"
        line = self.process.stderr.readline().decode()
        assert line, f"the job ended early: {self.finish()}"
        return line

    def report_once(self, is_ready):
        """The report of the running job, as soon as it is ready."""

        def ready_report():
            # A report takes CPU time that the job and its observer need too.
            time.sleep(0.5)
            reports[:] = [self.report("--top", 1)] if self.has_trace() else []
            return reports and is_ready(reports[0])

        reports = []
        wait_until(ready_report, reports)
        return reports[0]

    def ask(self, order):
        """Sends one line and returns the line that answers it."""
        self.process.stdin.write(f"{order}\n".encode())
        return self.read_line()

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self):
        """Its status. Unlike `finish`, this leaves its input open."""
        return self.process.wait(TIMEOUT)

    def members(self, of="session"):
        """The live processes in the command's session, or in its "group"."""
        field = {"group": 2, "session": 3}[of]
        everyone = {int(p): _stat_fields(p) for p in os.listdir("/proc") if p.isdigit()}
        return [p for p, f in everyone.items() if f and int(f[field]) == self.pid and f[0] != "Z"]

    def kill(self):
        """SIGKILL for the whole group, as from a scheduler."""
        if self.process.returncode is None:  # once reaped, its id may be someone else's
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            # A child's pipes may close before it lets go of its ledger.
            wait_until(lambda: not self.members("group"), "the group to die")
        return self._result(self.process.communicate(timeout=TIMEOUT))

    def finish(self, stdin="", timeout=TIMEOUT):
        try:
            return self._result(self.process.communicate(stdin.encode(), timeout))
        except subprocess.TimeoutExpired:
            pytest.fail(f"{self.process.args} hung: {self.kill()}")

    def _result(self, outputs):
        stdout, stderr = (output.decode(errors="surrogateescape") for output in outputs)
        return Result(self.process.returncode, stdout, stderr, self.folder, self._load)
