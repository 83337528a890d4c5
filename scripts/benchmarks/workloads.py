"""The commands whose cost is measured."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path
from typing import Callable

from .bench import SOURCES, Bench
from .tools import Missing, runtime


def has_memray(command: list[str]) -> bool:
    return Path(command[0]).match("torch/bin/python")


def python(script: str, size: int) -> list[str]:
    return [runtime("torch", "python"), str(SOURCES / script), str(size)]


def _job(script: Path, size: int) -> Callable[[Bench], list[str]]:
    return lambda bench: [runtime("jobs", "python"), str(script), str(bench.scaled(size))]


def _churn(pairs: int, threads: int) -> Callable[[Bench], list[str]]:
    return lambda bench: [bench.program("churn"), str(bench.scaled(pairs)), str(threads)]


def _pairs(call: str) -> Callable[[Bench], list[str]]:
    return lambda bench: [bench.program("pairs"), call, str(bench.scaled(1_000_000))]


def _jvm(name: str, size: int) -> Callable[[Bench], list[str]]:
    def command(bench: Bench) -> list[str]:
        if not shutil.which("javac"):
            raise Missing("it needs a JDK")
        subprocess.run(["javac", "-g", "-d", bench.folder, SOURCES / f"{name}.java"], check=True)
        return ["java", "-cp", str(bench.folder), name, str(bench.scaled(size))]

    return command


def _julia(script: str, size: int) -> Callable[[Bench], list[str]]:
    return lambda bench: [
        runtime("julia", "julia"),
        "--startup-file=no",
        str(SOURCES / script),
        str(bench.scaled(size)),
    ]


WORKLOADS: dict[str, Callable[[Bench], list[str]]] = {
    "train": lambda bench: python("train.py", bench.scaled(400)),
    "lightning": _job(SOURCES / "lightning_fit.py", 6),
    "fine-tune": _job(SOURCES.parent / "jobs" / "healthy_hf_trainer.py", 5),
    "arrow": _job(SOURCES / "arrow_pipeline.py", 120),
    "records": lambda bench: ["perl", str(SOURCES / "records.pl"), str(bench.scaled(10))],
    "churn-1": _churn(20_000_000, 1),
    "churn-2": _churn(20_000_000, 2),
    "churn-64": _churn(500_000, 64),
    "open": _pairs("open"),
    "mmap": _pairs("mmap"),
    "deep-python": lambda bench: python("deep_stack.py", bench.scaled(3_000_000)),
    "new-stacks": lambda bench: python("new_stacks.py", bench.scaled(30_000)),
    "long-module": lambda bench: python("long_module.py", bench.scaled(30_000)),
    "import": lambda _: [runtime("torch", "python"), "-c", "import torch"],
    "sites": lambda bench: [bench.program("sites"), str(bench.scaled(1_000_000))],
    "jvm": _jvm("Buffers", 100_000),
    "jvm-objects": _jvm("Tokens", 4000),
    "julia": _julia("arrays.jl", 500_000),
    "julia-objects": _julia("gradients.jl", 8000),
}
