"""The ways to start leakline, each in a test's own folder and with a clean environment."""

import os
import random
import string
from pathlib import Path

import pytest

from .jobs import TIMEOUT, Job
from .locations import LEAKLINE, LIBRARY
from .report import Report

_SHM = Path("/dev/shm")
_NOT_INHERITED = ("LEAKLINE_", "PYTEST_", "PYTHON", "LD_PRELOAD", "NO_COLOR", "JAVA_TOOL_OPTIONS")

# Under `both_modes`, for a test that counts more blocks than auto mode records one by one.
exact_only = pytest.mark.parametrize("both_modes", ["exact"], indirect=True)


class Tracer:
    """In every `env`, a value of None removes the variable."""

    def __init__(self, folder):
        self.folder = folder
        self.mode = "exact"  # of the bare preload, where a test names none
        # Letters only, because reports fold the numbers in a name.
        self.shm_prefix = "leakcase_" + "".join(random.choices(string.ascii_lowercase, k=10))
        self._jobs = []
        self._pids = set()

    def start(self, *command, env=None, trace=None):
        """Starts a command as it is given. `trace` is the folder that it will trace to, if any."""
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        variables.update(SHM_PREFIX=self.shm_prefix, PYTHONDONTWRITEBYTECODE="1", LC_ALL="C.UTF-8")
        variables.update(env or {})
        job = Job(
            [str(word) for word in command],
            cwd=self.folder,
            env={name: str(value) for name, value in variables.items() if value is not None},
            folder=trace,
            load=self.report,
        )
        self._jobs.append(job)
        return job

    def start_preloaded(self, *command, mode="", env=None):
        variables = {
            "LD_PRELOAD": LIBRARY,
            "LEAKLINE_OUT": self.new_trace(),
            "LEAKLINE_MODE": self.mode if mode == "" else mode,
            "LEAKLINE_QUIET": 1,
            **(env or {}),
        }
        return self.start(*command, env=variables, trace=variables["LEAKLINE_OUT"])

    def start_under(self, subcommand, *command, options=(), env=None):
        trace = self.new_trace()
        words = [LEAKLINE, subcommand, "-o", trace, *options, "--", *command]
        return self.start(*words, env=env, trace=trace)

    def untraced(self, *command, env=None, timeout=TIMEOUT):
        return self.start(*command, env=env).finish(timeout=timeout)

    def preload(self, *command, mode="", env=None, timeout=TIMEOUT):
        """Runs under the bare preload: quiet and in the tracer's mode, unless told otherwise."""
        return self.start_preloaded(*command, mode=mode, env=env).finish(timeout=timeout)

    def trace(self, *command, mode="", env=None):
        """The report of a preloaded command that must succeed."""
        return self.preload(*command, mode=mode, env=env).expect(0).report

    def run(self, *command, options=(), env=None):
        return self.start_under("run", *command, options=options, env=env).finish()

    def check(self, *command, options=(), env=None):
        return self.start_under("check", *command, options=options, env=env).finish()

    def cli(self, *arguments, env=None):
        return self.untraced(LEAKLINE, *arguments, env=env)

    def text(self, *arguments):
        return self.cli("report", *arguments).expect(0).stdout

    def report(self, *arguments):
        """The JSON report, with every site unless the arguments have a --top."""
        top = () if "--top" in arguments else ("--top", 0)
        report = Report(self.text(*arguments, "--format", "json", *top))
        self._pids.update(process["pid"] for process in report.processes)
        return report

    def new_trace(self):
        return self.folder / f"trace-{len(self._jobs)}"

    def shm_files(self):
        return sorted(_SHM.glob(f"*{self.shm_prefix}*"))

    def clean_up(self):
        for job in self._jobs:
            if job.process.returncode is None:
                job.kill()
        # libomp leaves a file for each PyTorch process that skips its exit handlers.
        libomp = [f for pid in self._pids for f in _SHM.glob(f"__KMP_REGISTERED_LIB_{pid}_*")]
        for path in self.shm_files() + libomp:
            path.unlink(missing_ok=True)
