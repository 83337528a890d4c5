"""Blocks inside a library's pool get their lines, and add up to what the library counts."""

import shutil

import pytest

from harness import PROGRAMS, Amount, ci, environment, line_of

pytestmark = ci

HOLDER = PROGRAMS / "pools/arrow_holder.py"


def blocks_of(report, pool):
    return [site for site in report.sites if site["pool"] == pool and site["kind"] == "heap"]


@pytest.mark.parametrize("allocator", ["mimalloc", "jemalloc", "system"])
@pytest.mark.parametrize("wheel", ["jobs", "pools", "conda-arrow"], ids=["new", "old", "conda"])
def test_arrow_to_the_byte(tracer, wheel, allocator):
    env = {"ARROW_DEFAULT_MEMORY_POOL": allocator}
    job = tracer.start_preloaded(environment(wheel, "python"), HOLDER, env=env)
    assert job.read_line() == allocator
    for order in ("build", "read", "drop"):
        counted = int(job.ask(order))
        report = job.report()
        assert Amount.of(blocks_of(report, "arrow")).bytes == counted > 1 << 20
    assert report.warnings == []
    # Neither a block of the system's allocator nor a segment is counted a second time.
    assert report.at(line_of(HOLDER, "reads"), "heap").bytes == pytest.approx(16e6, rel=0.1)
    assert all(s["reserved"] for s in report.sites if s["pool"] and s["kind"] == "mmap")
    job.finish().expect(0)


def test_an_unknown_arrow_is_left_alone(tracer):
    python = environment("conda-arrow", "python")
    newer = tracer.folder / "libarrow.so.9900"
    shutil.copy(min((python.parents[1] / "lib").glob("libarrow.so.*")), newer)
    # The wheel's extensions ask for it by the name inside it, and so find it loaded.
    load = f"import ctypes, runpy; ctypes.CDLL('{newer}'); runpy.run_path('{HOLDER}')"
    job = tracer.start_preloaded(
        python, "-c", load, env={"LD_LIBRARY_PATH": python.parents[1] / "lib"}
    )
    job.read_line()
    assert int(job.ask("build")) > 0
    report = job.report()
    assert report.complete and report.warns_of("unknown version of arrow")
    assert blocks_of(report, "arrow") == []
    job.finish().expect(0)


def test_what_a_pool_keeps_for_itself_is_no_leak(tracer):
    result = tracer.check(environment("jobs", "python"), PROGRAMS / "pools/arrow_leftovers.py")
    held = [e for e in result.expect(0).report.explanations if e["cause"] == "pool-held"]
    assert [each["library"] for each in held] == ["arrow"]
    assert held[0]["bytes"] > 50e6


def test_tensorflow_tensor_by_tensor(tracer):
    holder = PROGRAMS / "pools/tensorflow_holder.py"
    env = {"TF_ENABLE_ONEDNN_OPTS": 1}
    job = tracer.start_preloaded(environment("pools", "python"), holder, mode="auto", env=env)
    job.read_line()
    report, line = job.report(), line_of(holder, "keeps")
    tensors = [s for s in blocks_of(report, "tensorflow") if line.matches(s["blame"])]
    assert Amount.of(tensors) == (100, 100 << 20)
    assert report.at(line, "heap").bytes < 103 << 20
    job.finish().expect(0)


@pytest.mark.full
def test_pyarrows_own_tests(tracer):
    tests = [f"pyarrow.tests.test_{name}" for name in ("memory", "array", "table")]
    command = [environment("jobs", "python"), "-m", "pytest", "-q", "-rA", "--pyargs", *tests]

    def outcomes(result):
        lines = result.stdout.splitlines()
        return sorted(line.split()[:2] for line in lines if line.startswith(("PASSED", "FAILED")))

    untraced = outcomes(tracer.untraced(*command, timeout=1800))
    assert len(untraced) > 300
    assert outcomes(tracer.preload(*command, timeout=1800)) == untraced
