"""Ways to run two jobs together so that a machine's changing speed slows both alike."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from .tools import Missing

_TURN_SECONDS = 0.025


def take_turns(jobs: list[subprocess.Popen[bytes]], shares: list[float]) -> None:
    """Each job leads a process group. They end together if their shares match their needs."""
    for job in jobs:
        os.killpg(job.pid, signal.SIGSTOP)
    while running := [(job, share) for job, share in zip(jobs, shares) if job.poll() is None]:
        for job, share in running:
            os.killpg(job.pid, signal.SIGCONT)
            time.sleep(_TURN_SECONDS * share / min(shares))
            os.killpg(job.pid, signal.SIGSTOP)


def swap_cores(jobs: list[subprocess.Popen[bytes]], _shares: list[float]) -> None:
    """The threads of each job's children get one core, and another at every turn."""
    cores = sorted(os.sched_getaffinity(0))[: len(jobs)]
    if len(cores) < len(jobs):
        raise Missing(f"it needs {len(jobs)} cores")
    while running := [(job, core) for job, core in zip(jobs, cores) if job.poll() is None]:
        for job, core in running:
            children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
            with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
                for child in children:
                    for thread in os.listdir(f"/proc/{child}/task"):
                        os.sched_setaffinity(int(thread), {core})
        time.sleep(_TURN_SECONDS)
        cores.append(cores.pop(0))
