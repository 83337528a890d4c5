"""What each of the library's accelerators gains, by a build that lacks it."""

from __future__ import annotations

import os
import subprocess

from .bench import Bench, row, spread
from .tools import BUILD, ROOT, TOOLS, preloaded
from .workloads import WORKLOADS

# The names are those of interpose/sys/checks.h. Each has the workloads that it is for.
# A build that lacks `none` is the ordinary one, and so shows the noise.
ACCELERATORS = {
    "none": ("train", "records", "churn-1", "new-stacks"),
    "predictor": ("train", "records", "churn-1"),
    "previous_walk": ("train", "records", "new-stacks"),
    "python_frames": ("train", "deep-python"),
    "last_site": ("train", "records", "churn-1"),
    "last_stack": ("train", "new-stacks", "sites"),
    "locations": ("train", "new-stacks"),
    "functions": ("train", "long-module"),
    "line_cursor": ("train", "long-module"),
    "shadows": ("train", "records", "churn-1"),
}


def _add_tool_without(name: str) -> str:
    folder = BUILD / "without" / name
    for words in (
        ["-S", str(ROOT), "-B", str(folder), "-DBUILD_TESTING=OFF", f"-DLEAKLINE_WITHOUT={name}"],
        ["--build", str(folder), "--target", "preload", f"-j{os.cpu_count()}"],
    ):
        subprocess.run(["cmake", *words], check=True, stdout=subprocess.DEVNULL)
    TOOLS[f"without-{name}"] = preloaded(folder / "lib" / "libleakline.so", "exact")
    return f"without-{name}"


def accelerators(bench: Bench) -> None:
    """CPU time of a build that lacks one accelerator against the ordinary build, in exact mode"""
    row("without", "workload", "median ratio", "range")
    for name, workloads in ACCELERATORS.items():
        for workload in (each for each in workloads if each in bench.workloads):
            pairs = bench.pairs("exact", _add_tool_without(name), WORKLOADS[workload](bench))
            row(name, workload, *spread([lacks.cpu / has.cpu for has, lacks in pairs]))
