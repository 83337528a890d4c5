"""The benchmarks. Each prints one table, and its docstring is that table's heading."""

from __future__ import annotations

import subprocess
from typing import Iterator

from .accelerators import accelerators
from .bench import Bench, Failed, Schedule, disk_use, median, megabytes, row, spread
from .tools import TOOLS, Missing
from .turns import swap_cores, take_turns
from .workloads import WORKLOADS, is_python, python


def _tools_to_compare(bench: Bench) -> list[str]:
    tools = ["untraced"]
    for name in bench.tools or TOOLS:
        if TOOLS[name].is_installed():
            tools += [TOOLS[name].baseline, name]
        else:
            print(f"skipping {name}: it is not installed")
    return list(dict.fromkeys(tools))


def _runnable_workloads(bench: Bench) -> Iterator[tuple[str, list[str]]]:
    for workload in bench.workloads:
        try:
            command = WORKLOADS[workload](bench)
        except Missing as reason:
            print(f"skipping {workload}: {reason}")
            continue
        yield workload, command


def overhead(bench: Bench) -> None:
    """CPU time against the untraced run of the same round (jemalloc-prof: against jemalloc)"""
    tools = _tools_to_compare(bench)
    row("workload", "tool", "CPU", "median ratio", "range", "extra memory", "disk")
    for workload, command in _runnable_workloads(bench):
        usable = [tool for tool in tools if is_python(command) or not TOOLS[tool].python_options]
        costs = bench.interleave(usable, command)
        for tool in usable:
            runs, plain = costs.get(tool), costs.get(TOOLS[tool].baseline)
            if not runs or not plain:
                row(workload, tool, "fails")
                continue
            ratios = [run.cpu / base.cpu for run, base in zip(runs, plain)]
            cost = median(runs)
            comparison = [
                *spread(ratios),
                megabytes(cost.memory - median(plain).memory),
                megabytes(cost.disk),
            ]
            row(workload, tool, f"{cost.cpu:.2f} s", *(comparison if runs is not plain else ()))


def _compare_together(bench: Bench, schedule: Schedule) -> None:
    row("workload", "mode", "median ratio", "range")
    for workload, command in _runnable_workloads(bench):
        for mode in bench.modes("auto"):
            pairs = bench.together(["untraced", mode], command, schedule)
            row(workload, mode, *spread([traced.cpu / plain.cpu for plain, traced in pairs]))


def paired(bench: Bench) -> None:
    """CPU time against an untraced run, the two taking turns on the whole machine"""
    _compare_together(bench, take_turns)


def swapped(bench: Bench) -> None:
    """CPU time against an untraced run, the two at once on a core each, which they keep swapping"""
    _compare_together(bench, swap_cores)


def blocks(bench: Bench) -> None:
    """Extra peak memory with millions of live blocks"""
    count = bench.scaled(4_000_000)
    modes = bench.modes("auto", "exact")
    command = [bench.program("churn"), str(count), "1", str(count)]
    costs = bench.interleave(["untraced", *modes], command)
    row("live blocks", "mode", "in all", "per block")
    for mode in modes:
        extra = median(costs[mode]).memory - median(costs["untraced"]).memory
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
    row("processes", "mode", "disk", "extra CPU", "extra wall")
    for start in ("exec", "fork"):
        command = [bench.program("processes"), start, str(count)]
        costs = bench.interleave(["untraced", *modes], command)
        plain = median(costs["untraced"])
        for mode in modes:
            cost = median(costs[mode])
            extra = (cost.cpu - plain.cpu, cost.wall - plain.wall)
            each = (f"{seconds / count * 1e3:.2f} ms" for seconds in extra)
            row(f"{count:,} by {start}", mode, megabytes(cost.disk), *each)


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
    for each in (overhead, paired, swapped, blocks, disk, processes, report, soak, accelerators)
}
