"""Compiles the workloads, and measures runs of them."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Iterable, NamedTuple

from .tools import LEAKLINE, MODES, ROOT, TOOLS

SOURCES = ROOT / "tests" / "programs" / "workloads"


class Failed(Exception):
    """A measured command did not succeed."""


class Cost(NamedTuple):
    cpu: float  # seconds, of the whole process tree
    wall: float
    memory: float  # peak resident bytes of the largest process
    disk: float


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs)))


def spread(ratios: list[float]) -> tuple[str, str]:
    return f"{statistics.median(ratios):.3f}x", f"{min(ratios):.3f} to {max(ratios):.3f}"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.1f} MB"


def row(*cells: object) -> None:
    """Prints a line of a table whose first two columns are names."""
    names = "".join(f"{cell!s:<18}" for cell in cells[:2])
    print((names + "".join(f"{cell!s:>16}" for cell in cells[2:])).rstrip(), flush=True)


def disk_use(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        try:
            total += path.lstat().st_blocks * 512
        except FileNotFoundError:  # a running job removed it
            continue
    return total


@dataclass
class Bench:
    folder: Path
    tools: list[str] | None  # None for each benchmark's own choice
    workloads: list[str]
    rounds: int
    scale: float
    soak_seconds: float
    _walls: dict[tuple[str, ...], float] = field(default_factory=dict)

    @property
    def trace(self) -> Path:
        """What the last run left."""
        return self.folder / "trace"

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def modes(self, *default: str) -> list[str]:
        chosen = [tool for tool in self.tools or () if tool in MODES]
        return chosen or list(default)

    def program(self, name: str) -> str:
        path = self.folder / name
        if not path.exists():
            flags = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{SOURCES.parent}"]
            subprocess.run(["cc", *flags, SOURCES / f"{name}.c", "-o", path], check=True)
        return str(path)

    def under(self, tool: str, command: list[str]) -> list[str]:
        """The words that run a command under a tool, into an empty trace folder."""
        shutil.rmtree(self.trace, ignore_errors=True)
        self.trace.mkdir(mode=0o700)
        return TOOLS[tool].wrap(command, self.trace)

    def run(self, tool: str, command: list[str]) -> Cost:
        return self._measure(self.under(tool, command))

    def output(self) -> str:
        """What the last run printed."""
        return (self.folder / "output").read_text(errors="replace")

    def report(self) -> Cost:
        """The cost of the text report of the last run."""
        command = [str(LEAKLINE), "report", str(self.trace)]
        return median(self._measure(command) for _ in range(self.rounds))

    def pairs(self, first: str, second: str, command: list[str]) -> list[tuple[Cost, Cost]]:
        """The two runs of a pair share one core at the same time, so that noise slows both alike.

        Each core takes one pair at a time, and every other pair starts with the second tool.
        """
        # This run also fills the page cache. Another project's tool may hang the command.
        if tuple(command) not in self._walls:
            self._walls[tuple(command)] = self.run("untraced", command).wall
        limit = ["timeout", f"{120 + 10 * self._walls[tuple(command)]:.0f}"]
        cores = sorted(os.sched_getaffinity(0))
        costs: list[tuple[Cost, Cost]] = []
        while len(costs) < self.rounds:
            jobs = []
            for number, core in zip(range(len(costs), self.rounds), cores):
                for side in (number % 2, 1 - number % 2):
                    own = replace(self, folder=self.folder / f"{core}-{side}")
                    own.folder.mkdir(exist_ok=True)
                    own.program("measure")
                    jobs.append((core, side, own, own.under((first, second)[side], command)))
            running = {
                (core, side): (own, own._start(words, *limit, "taskset", "-c", str(core)))
                for core, side, own, words in jobs
            }
            for _, job in running.values():
                job.wait()
            ended = [own._cost_of(job) for _, (own, job) in sorted(running.items())]
            costs += zip(ended[::2], ended[1::2])
        return costs

    def _measure(self, words: list[str]) -> Cost:
        return self._cost_of(self._start(words))

    def _start(self, words: list[str], *launcher: str) -> subprocess.Popen[bytes]:
        with (self.folder / "output").open("w") as output:
            return subprocess.Popen(
                [*launcher, self.program("measure"), str(self.folder / "figures"), *words],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def _cost_of(self, job: subprocess.Popen[bytes]) -> Cost:
        if job.wait() != 0:
            raise Failed(f"status {job.returncode}: {job.args!r}\n{self.output()[-2000:]}")
        cpu, wall, memory = map(float, (self.folder / "figures").read_text().split())
        return Cost(cpu, wall, memory, disk_use(self.trace))
