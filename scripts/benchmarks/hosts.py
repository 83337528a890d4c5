"""What the report of a job on many hosts costs, once each host has written its summary."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .bench import SOURCES, Bench, Failed, megabytes, row
from .tools import LEAKLINE
from .workloads import python

_RANKS_ON_A_HOST = 8


def _summary_of_one_host(bench: Bench) -> dict[str, Any]:
    """Seven ranks train, and rank 1 leaks."""
    folder = bench.folder / "one-host"
    trainer = python("train.py", bench.scaled(50))
    leaker = [trainer[0], str(SOURCES.parent / "cluster" / "ranks.py"), "alone"]
    shared = {"WORLD_SIZE": "1000", "LEAKLINE_QUIET": "1", "SHM_PREFIX": bench.folder.name}
    ranks = [
        subprocess.Popen(
            [str(LEAKLINE), "run", "-o", str(folder), "--", *(leaker if rank == 1 else trainer)],
            env={**os.environ, **shared, "RANK": str(rank)},
            stdout=subprocess.DEVNULL,
        )
        for rank in range(_RANKS_ON_A_HOST)
    ]
    if {rank.wait() for rank in ranks} != {0}:
        raise Failed("a rank of the first host failed")
    return dict(json.loads(next(folder.glob("*.summary")).read_text()))


def _write_copies(summary: dict[str, Any], ranks: int, folder: Path) -> None:
    """Each copy has its own name and ranks."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    report = summary["assessment"]["report"]
    ranked = [(each, each["rank"] % _RANKS_ON_A_HOST) for each in report["processes"]]
    for first in range(0, ranks, _RANKS_ON_A_HOST):
        summary["host"] = host = f"node{first // _RANKS_ON_A_HOST}"
        for process, rank in ranked:
            process.update(host=host, rank=first + rank)
        for finding in report["findings"]:
            finding["leaking_ranks"] = [first + 1]
        its = list(range(first, first + _RANKS_ON_A_HOST))
        attendance = {"ranks": its, "launched": [[ranks, its]], "hosts": [host]}
        summary["assessment"]["standing"]["attendance"] = attendance
        (folder / f"{host}.summary").write_text(json.dumps(summary, separators=(",", ":")))


def hosts(bench: Bench) -> None:
    """The text report from the summaries of many hosts with 8 ranks each, of which one leaks"""
    summary = _summary_of_one_host(bench)
    row("ranks", "summaries", "CPU", "peak memory", "growth")
    previous = None
    for ranks in (1_000, 10_000):
        _write_copies(summary, ranks, bench.trace)
        cost = bench.report()
        growth = f"{cost.cpu / previous.cpu:.1f}x" if previous else ""
        row(f"{ranks:,}", megabytes(cost.disk), f"{cost.cpu:.2f} s", megabytes(cost.memory), growth)
        previous = cost
