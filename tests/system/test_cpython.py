"""Python frames, from one library, on every CPython version."""

import json
from collections import Counter
from itertools import groupby

import pytest

from harness import PROGRAMS, Line, ci, ci_case, environment, full_case, line_of

FRAMES = "python/frames.py"
VERSIONS = ["3.8", "3.10", "3.12", "3.13", "3.14", "3.14t", "3.15"]

# marker: (function, size of each block, blocks)
LEAKS = {
    "without_gil": ("inner", 10001, 1),
    "with_gil": ("inner", 10002, 1),
    "generator": ("generator", 10003, 1),
    "coroutine": ("coroutine", 10004, 1),
    "thread": ("in_thread", 10005, 1),
    "callback": ("compare", 10006, 1),
    "unicode": ("größe", 10007, 1),
    "hot": ("hot", 10008, 50),
}


@pytest.fixture(params=["system", *map(ci_case, VERSIONS), *map(full_case, ["3.9", "3.11"])])
def interpreter(request, python):
    if request.param == "system":
        return python
    return environment("torch" if request.param == "3.12" else f"python-{request.param}", "python")


def stack_of(report, marker):
    size = LEAKS[marker][1]
    sites = report.sites_at(line_of(FRAMES, marker), "heap")
    return next(site["stack"] for site in sites if site["bytes"] == size * site["count"])


def python_frames(stack):
    return [frame for frame in stack if frame["language"] == "python"]


def test_frames(tracer, interpreter):
    report = tracer.trace(interpreter, PROGRAMS / FRAMES)
    assert report.complete
    assert not report.warns_of("python version")
    for marker, (function, size, count) in LEAKS.items():
        line = line_of(FRAMES, marker)
        assert report.blocks_at(line, size) == count, marker
        innermost = python_frames(stack_of(report, marker))[0]
        assert (innermost["function"], innermost["line"]) == (function, line.number)
        assert innermost["file"] == str(PROGRAMS / FRAMES)
    assert report.at(line_of(FRAMES, "descriptor"), "fd").count == 1

    callers = [frame["line"] for frame in python_frames(stack_of(report, "without_gil"))]
    assert callers == [line_of(FRAMES, m).number for m in ("without_gil", "outer", "module")]

    # Python calls C, which calls Python again.
    names = [frame["function"] or "" for frame in stack_of(report, "callback")]
    assert any("qsort" in name for name in names[names.index("compare") : names.index("sort")])

    assert [report.blocks_at(Line("generated.py", n), 10009) for n in range(1, 21)] == [1] * 20
    long = [s for s in report.sites if s["count"] and s["bytes"] == 10010 * s["count"]]
    lines = [python_frames(site["stack"])[0]["line"] for site in long]
    assert sorted(lines) == list(range(2, 202))
    assert report.blocks_at(line_of(FRAMES, "one_caller"), 1011) == 10_000
    assert report.blocks_at(line_of(FRAMES, "other_caller"), 1011) == 20_000
    for site in report.sites_at(line_of(FRAMES, "constructor"), "heap"):
        callers = [frame["function"] for frame in python_frames(site["stack"])]
        assert callers[-3:] == ["__init__", "construct", "<module>"]
        assert callers.count("__init__") == 1
    assert report.blocks_at(line_of(FRAMES, "construct"), 1012) == 100


def lines_and_calls_through_c(stack):
    for is_python, frames in groupby(reversed(stack), lambda frame: frame["language"] == "python"):
        if is_python:
            yield from (frame["line"] for frame in frames)
        elif any("libffi" in (frame["module"] or "") for frame in frames):
            yield 0


def test_stacks_that_share_outer_frames(tracer, interpreter):
    result = tracer.preload(interpreter, PROGRAMS / "python/chains.py").expect(0)
    found = Counter()
    for site in result.report.sites:
        if site["kind"] == "heap" and site["bytes"] == 10011 * site["count"]:
            found[tuple(lines_and_calls_through_c(site["stack"]))] += site["count"]
    assert found == Counter(map(tuple, json.loads(result.stdout)))


@pytest.mark.parametrize("mode", ["exact", "auto", "sampled"])
def test_shutdown_with_daemon_threads(tracer, build, scale, interpreter, mode):
    poisoned = {"MALLOC_PERTURB_": 165, "PYTHONMALLOC": "debug"}
    env = {"LIBSPIN": build.library("native/spin.c"), **poisoned}
    env["LEAKLINE_SAMPLE"] = "4K"
    for _ in range(scale(2, 100)):
        script = PROGRAMS / "python/daemon_shutdown.py"
        result = tracer.preload(interpreter, script, mode=mode, env=env)
        assert (result.status, result.stdout, result.stderr) == (0, "ok\n", "")


def test_threaded_stress(tracer, scale, interpreter):
    seconds = scale(1, 300)
    result = tracer.preload(
        interpreter, PROGRAMS / "python/stress.py", seconds, timeout=seconds + 180
    )
    assert result.expect(0).stdout == "ok\n"
    assert result.report.blocks_at(line_of("python/stress.py", "witness"), 43210) == 1


@pytest.mark.parametrize("enabled", [None, 1])
def test_small_objects(tracer, python, enabled):
    source = "python/small_objects.py"
    report = tracer.trace(python, PROGRAMS / source, env={"LEAKLINE_PYTHON_OBJECTS": enabled})
    # A bytes object has a header of 33 bytes.
    assert report.blocks_at(line_of(source, "objects"), 233) == (5000 if enabled else 0)


def test_small_objects_make_a_finding_exact(tracer, python):
    case = "cases/pymalloc_history.py"
    result = tracer.check(python, PROGRAMS / case, "leaky", options=["--python-objects"])
    finding = result.expect(1).report.findings[0]
    assert line_of(case, "acquire").matches(finding["blame"])
    assert not finding["approximate"]


def test_unknown_version_gives_native_frames(tracer, build):
    source = "native/future_python.c"
    report = tracer.trace(build(source, "-rdynamic"))
    assert report.at(line_of(source, "leak"), "heap") == (1, 4321)
    assert report.warns_of("python")


def test_an_address_in_an_int_is_not_lost(tracer, interpreter):
    report = tracer.trace(interpreter, PROGRAMS / "python/handles.py")
    (finding,) = report.findings
    assert line_of("python/handles.py", "lost").matches(finding["blame"])
    # A stale pointer may hide the last few.
    assert 95 <= report.lost().count <= 100


def test_code_objects_with_like_addresses_stay_apart(tracer, python):
    result = tracer.preload(python, PROGRAMS / "python/colliding_code.py").expect(0)
    blocks = Counter()
    for site in result.report.sites_in("made.py", "heap"):
        if site["bytes"] >= 70_000:
            blocks[site["blame"]["function"]] += site["count"]
    assert blocks == dict.fromkeys(result.stdout.split(), 12)


@pytest.mark.parametrize(
    "interpreter", ["system", *map(ci_case, ["3.10", "3.12", "3.14"])], indirect=True
)
def test_subinterpreter(tracer, interpreter):
    source = "python/subinterpreter.py"
    assert (
        tracer.trace(interpreter, PROGRAMS / source).at(line_of(source, "leak"), "fd").count == 10
    )


@ci
@pytest.mark.parametrize("jit", [0, 1])
def test_a_line_that_the_jit_ran_is_approximate(tracer, jit):
    source = "python/hot_loop.py"
    command = [environment("python-3.14", "python"), PROGRAMS / source]
    job = tracer.start_under("check", *command, env={"PYTHON_JIT": jit})
    job.read_line()
    job.report_once(lambda report: report.findings)
    result = job.finish().expect(1)
    finding = result.report.findings[0]
    assert finding["approximate"] == ("PYTHON_JIT=0" in result.stderr) == bool(jit)
    assert jit or line_of(source, "made").matches(finding["blame"])
