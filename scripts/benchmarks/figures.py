"""The benchmarks. Each prints one table, and its docstring is that table's heading."""

from __future__ import annotations

import subprocess
from typing import Iterator

from .accelerators import accelerators
from .bench import Bench, Failed, disk_use, median, megabytes, row, spread
from .hosts import hosts
from .tools import MODES, TOOLS, Missing, install_wheel
from .watcher import watcher
from .workloads import WORKLOADS, has_memray, python


def _tools_to_compare(bench: Bench) -> list[str]:
    tools = []
    for name in bench.tools or [name for name in TOOLS if name not in ("untraced", "jemalloc")]:
        if TOOLS[name].is_installed():
            tools.append(name)
        else:
            print(f"skipping {name}: it is not installed")
    if any(TOOLS[name].needs_wheel for name in tools):
        install_wheel()
    return tools


def _runnable_workloads(bench: Bench) -> Iterator[tuple[str, list[str]]]:
    for workload in bench.workloads:
        try:
            command = WORKLOADS[workload](bench)
        except Missing as reason:
            print(f"skipping {workload}: {reason}")
            continue
        yield workload, command


def overhead(bench: Bench) -> None:
    """CPU time against an untraced run on the same core (jemalloc-prof: against jemalloc)"""
    tools = _tools_to_compare(bench)
    row("workload", "tool", "untraced CPU", "median ratio", "range", "extra memory", "disk")
    for workload, command in _runnable_workloads(bench):
        for tool in (
            each for each in tools if has_memray(command) or not TOOLS[each].python_options
        ):
            try:
                pairs = bench.pairs(TOOLS[tool].baseline, tool, command)
            except Failed:
                if tool in MODES or TOOLS[tool].needs_wheel:
                    raise
                row(workload, tool, "fails")
                continue
            plain, traced = map(median, zip(*pairs))
            ratios = spread([run.cpu / base.cpu for base, run in pairs])
            sizes = map(megabytes, (traced.memory - plain.memory, traced.disk))
            row(workload, tool, f"{plain.cpu:.2f} s", *ratios, *sizes)


def instructions(bench: Bench) -> None:
    """The instructions of one call for a small block, which a sampler passes over"""
    row("tool", "", "malloc", "free")
    for tool in bench.tools or ("untraced", "auto", "jemalloc", "jemalloc-prof"):
        if TOOLS[tool].is_installed():
            bench.run(tool, [bench.program("instructions")])
            row(tool, "", *bench.output().split()[:2])


def blocks(bench: Bench) -> None:
    """Extra peak memory with millions of live blocks"""
    count = bench.scaled(4_000_000)
    modes = bench.modes("auto", "exact")
    command = [bench.program("churn"), str(count), "1", str(count)]
    plain = bench.run("untraced", command)
    row("live blocks", "mode", "in all", "per block")
    for mode in modes:
        extra = bench.run(mode, command).memory - plain.memory
        row(f"{count:,}", mode, megabytes(extra), f"{extra / count:.1f} B")


def disk(bench: Bench) -> None:
    """The trace of train.py after a short and a long run"""
    row("steps", "mode", "disk")
    for steps in map(bench.scaled, (400, 4000)):
        for mode in bench.modes("auto"):
            row(f"{steps:,}", mode, megabytes(bench.run(mode, python("train.py", steps)).disk))


def processes(bench: Bench) -> None:
    """A job of short processes: its trace, and the extra time that each process takes"""
    count = bench.scaled(500)
    modes = bench.modes("auto")
    row("processes", "mode", "disk", "extra CPU")
    for start in ("exec", "fork"):
        command = [bench.program("processes"), start, str(count)]
        for mode in modes:
            plain, traced = map(median, zip(*bench.pairs("untraced", mode, command)))
            each = f"{(traced.cpu - plain.cpu) / count * 1e3:.2f} ms"
            row(f"{count:,} by {start}", mode, megabytes(traced.disk), each)


def report(bench: Bench) -> None:
    """The time of the text report, and how it grows with ten times the input"""
    row("trace", "size", "wall", "peak memory", "growth")
    for name, words, size in (("sites", [], 20_000), ("processes", ["exec"], 100)):
        previous = None
        for count in (bench.scaled(size), 10 * bench.scaled(size)):
            bench.run("exact", [bench.program(name), *words, str(count)])
            cost = bench.report()
            growth = f"{cost.wall / previous.wall:.1f}x" if previous else ""
            row(name, f"{count:,}", f"{cost.wall:.2f} s", megabytes(cost.memory), growth)
            previous = cost
    for mode in bench.modes("auto", "exact"):
        bench.run(mode, WORKLOADS["train"](bench))
        cost = bench.report()
        row("train", mode, f"{cost.wall:.2f} s", megabytes(cost.memory))


def _soak_periods(bench: Bench, tool: str, count: int, seconds: float) -> Iterator[list[float]]:
    words = bench.under(tool, [bench.program("soak"), str(count), str(seconds)])
    with subprocess.Popen(["env", *words], stdout=subprocess.PIPE, text=True) as job:
        for line in job.stdout or ():
            if not line[0].isdigit():
                raise Failed(f"soak under {tool}: {line}")
            yield [float(word) for word in line.split()]
    if job.returncode != 0:
        raise Failed(f"status {job.returncode}: soak under {tool}")


def soak(bench: Bench) -> None:
    """Churn and fork over time, with memory against the untraced run"""
    periods = 20
    seconds = bench.soak_seconds / periods
    row("tool", "time", "extra memory", "disk", "malloc + free", "child")
    ((_, plain_memory, pair, child),) = _soak_periods(bench, "untraced", 1, min(seconds, 5))
    row("untraced", "", "", "", f"{pair:.1f} ns", f"{child:.0f} us")
    for mode in bench.modes("auto"):
        for elapsed, memory, pair, child in _soak_periods(bench, mode, periods, seconds):
            sizes = map(megabytes, (memory - plain_memory, disk_use(bench.trace)))
            row(mode, f"{elapsed:.0f} s", *sizes, f"{pair:.1f} ns", f"{child:.0f} us")


BENCHMARKS = {
    each.__name__: each
    for each in (
        overhead,
        instructions,
        blocks,
        disk,
        processes,
        report,
        hosts,
        watcher,
        soak,
        accelerators,
    )
}
