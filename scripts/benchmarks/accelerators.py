"""What each of the library's accelerators gains, by a build that lacks it."""

from __future__ import annotations

import os
import subprocess

from .bench import Bench, row, spread
from .tools import BUILD, ROOT, TOOLS, preloaded
from .turns import take_turns
from .workloads import WORKLOADS

# The names are those of interpose/sys/checks.h. Each has the mode and the workloads that it is for.
# A build that lacks `none` is the ordinary one, and so shows the noise.
ACCELERATORS = {
    "none": ("exact", "train", "records", "churn-1", "new-stacks"),
    "predictor": ("exact", "train", "records", "churn-1"),
    "previous_walk": ("exact", "train", "records", "new-stacks"),
    "recent_rules": ("exact", "train", "records", "sites"),
    "recent_rows": ("exact", "train", "import"),
    "python_frames": ("exact", "train", "deep-python"),
    "last_site": ("exact", "train", "records", "churn-1"),
    "last_stack": ("exact", "train", "new-stacks", "sites"),
    "locations": ("exact", "train", "new-stacks"),
    "functions": ("exact", "train", "long-module"),
    "line_cursor": ("exact", "train", "long-module"),
    "shadows": ("exact", "train", "records", "churn-1"),
    "burst_shadows": ("auto", "records", "churn-1"),
    "page_batches": ("exact", "new-stacks", "sites"),
    "prefetches": ("exact", "train", "records", "churn-1"),
    "opaque": ("exact", "train", "deep-python"),
}


def _add_tool_without(name: str, mode: str) -> str:
    folder = BUILD / "without" / name
    for words in (
        ["-S", str(ROOT), "-B", str(folder), "-DBUILD_TESTING=OFF", f"-DLEAKLINE_WITHOUT={name}"],
        ["--build", str(folder), "--target", "preload", f"-j{os.cpu_count()}"],
    ):
        subprocess.run(["cmake", *words], check=True, stdout=subprocess.DEVNULL)
    TOOLS[f"without-{name}"] = preloaded(folder / "lib" / "libleakline.so", mode)
    return f"without-{name}"


def accelerators(bench: Bench) -> None:
    """CPU time of a build that lacks one accelerator against the ordinary build, taking turns"""
    row("without", "workload", "mode", "median ratio", "range")
    for name, (mode, *workloads) in ACCELERATORS.items():
        for workload in (each for each in workloads if each in bench.workloads):
            tools = [mode, _add_tool_without(name, mode)]
            pairs = bench.together(tools, WORKLOADS[workload](bench), take_turns)
            row(name, workload, mode, *spread([lacks.cpu / has.cpu for has, lacks in pairs]))
