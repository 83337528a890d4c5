"""Lets jobs take turns on the whole machine, so that its changing speed slows each alike."""

from __future__ import annotations

import os
import signal
import subprocess
import time

_TURN_SECONDS = 0.025


def take_turns(jobs: list[subprocess.Popen[bytes]], shares: list[float]) -> None:
    """Each job leads a process group. They end together if their shares match their needs."""
    try:
        for job in jobs:
            os.killpg(job.pid, signal.SIGSTOP)
        while running := [(job, share) for job, share in zip(jobs, shares) if job.poll() is None]:
            for job, share in running:
                os.killpg(job.pid, signal.SIGCONT)
                time.sleep(_TURN_SECONDS * share / min(shares))
                os.killpg(job.pid, signal.SIGSTOP)
    finally:
        for job in jobs:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
