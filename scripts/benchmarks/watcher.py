"""What `leakline run` itself takes while it watches a job."""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path

from .bench import SOURCES, Bench, Failed, megabytes, row
from .tools import LEAKLINE, runtime

_PERIODS = 6


def _use_of(pid: int) -> tuple[float, int]:
    """CPU seconds so far and resident bytes, of the command and of its observer."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    stats = [Path(f"/proc/{each}/stat").read_text() for each in (pid, *children)]
    ours = [stat.rpartition(")")[2].split() for stat in stats if "(leakline)" in stat]
    ticks = sum(int(fields[11]) + int(fields[12]) for fields in ours)
    pages = sum(int(fields[21]) for fields in ours)
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE")


def watcher(bench: Bench) -> None:
    """The processes of `leakline run` beside a healthy job of 8 ranks with 8 workers each"""
    seconds = bench.soak_seconds / _PERIODS
    job = [runtime("torch", "python"), str(SOURCES / "ranks.py"), str(bench.soak_seconds + 5)]
    words = [str(LEAKLINE), "run", "--output", str(bench.folder / "watched"), "--", *job]
    row("time", "", "share of a core", "memory")
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as run:
        before = 0.0
        for period in range(1, _PERIODS + 1):
            time.sleep(seconds)
            if run.poll() is not None:
                break
            cpu, memory = _use_of(run.pid)
            row(
                f"{period * seconds:.0f} s",
                "",
                f"{(cpu - before) / seconds:.2%}",
                megabytes(memory),
            )
            before = cpu
    if run.returncode != 0:
        raise Failed(f"status {run.returncode}: {words!r}")
