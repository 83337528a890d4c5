"""Real programs on the build that takes each cached answer again, and traps on a difference."""

import pytest

from harness import PROGRAMS, environment

FAILED = "leakline: check failed"


def test_it_has_its_checks(checked_library):
    assert FAILED.encode() in checked_library.read_bytes()


@pytest.fixture
def run(tracer, checked_library, both_modes):
    def run(*command, env=None):
        result = tracer.preload(*command, env={"LD_PRELOAD": checked_library, **(env or {})})
        assert FAILED not in result.stderr
        assert tracer.report(result.expect(0).folder, "--top", 1).complete

    return run


@pytest.mark.parametrize(
    "words", [("workloads/train.py", 5), ("cases/loader_fd.py", "leaky", 20)], ids=lambda w: w[0]
)
def test_pytorch(run, torch_python, words):
    run(torch_python, PROGRAMS / words[0], *words[1:])


@pytest.mark.parametrize("version", ["3.8", "3.10", "3.13", "3.14t"])
def test_cpython(run, version):
    python = environment(f"python-{version}", "python")
    run(python, PROGRAMS / "python/frames.py")
    run(python, PROGRAMS / "python/chains.py")
    run(python, PROGRAMS / "python/stress.py", 1)


def test_code_at_like_addresses(run, python):
    run(python, PROGRAMS / "python/colliding_code.py")


def test_perl(run):
    run("perl", PROGRAMS / "workloads/records.pl", 1)


def test_jvm(run, build, libtensor):
    classes = build.classes("jvm/Stress.java", "jvm/Native.java")
    run("java", "-cp", classes, "Stress", 1, env=libtensor)


def test_threads_with_like_stacks(run, build):
    run(build("native/paths.c", "-O2"), "threads", 100)


@pytest.mark.parametrize("hazard", ["dlopen_storm.cpp", "signal_reentry.c", "makecontext_stacks.c"])
def test_hazard(run, build, hazard):
    run(build(f"hazards/{hazard}", "-O2"))


def test_sweeps(tracer, checked_library, python):
    script = PROGRAMS / "workloads/new_stacks.py"
    result = tracer.preload(
        python, script, 6000, 0.002, env={"LD_PRELOAD": checked_library}
    ).expect(0)
    assert result.report.complete
    assert not result.report.findings
