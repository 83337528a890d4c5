"""Java and Julia frames, with no flag given to either runtime."""

import signal

import pytest

from harness import PROGRAMS, Amount, ci, environment, line_of, wait_until

pytestmark = ci

JAVA = "jvm/Frames.java"
JULIA = "julia/frames.jl"


@pytest.fixture
def classes(build):
    return build.classes(JAVA, "jvm/Stress.java", "jvm/Native.java")


def frame_at(report, line):
    stack = report.sites_at(line, "heap")[0]["stack"]
    return next(frame for frame in stack if line.matches(frame))


@pytest.mark.parametrize("execution", ["-Xmixed", "-Xint"])
def test_jvm_frames(tracer, java, classes, libtensor, execution):
    command = [java, execution, "-cp", classes, "Frames"]
    plain = tracer.untraced(*command, env=libtensor).expect(0)
    result = tracer.preload(*command, env=libtensor).expect(0)
    assert (result.stdout, result.stderr) == (plain.stdout, plain.stderr)

    report = result.report
    sizes = {"jni": 10008, "direct": 10016, "unsafe": 10024, "hot_jni": 10032, "hot_unsafe": 10040}
    for marker, size in sizes.items():
        assert report.blocks_at(line_of(JAVA, marker), size) == 20, marker
    assert report.at(line_of(JAVA, "descriptor"), "fd").count == 20
    mapped = report.sites_at(line_of(JAVA, "mapped"), "mmap")
    assert sum(site["count"] for site in mapped if "data.bin" in str(site["names"])) == 20
    assert report.blocks_at(line_of(JAVA, "main"), sizes["jni"]) == 20
    frame = frame_at(report, line_of(JAVA, "jni"))
    assert (frame["language"], frame["function"]) == ("jvm", "Frames.leak")


def test_jvm_stress(tracer, java, classes, libtensor, scale):
    seconds = scale(3, 300)
    command = [java, "-cp", classes, "Stress", seconds]
    result = tracer.preload(*command, env=libtensor, timeout=seconds + 180)
    assert result.expect(0).stdout == "ok\n"
    assert result.report.blocks_at(line_of("jvm/Stress.java", "witness"), 43208) == 1


def test_julia_frames_and_snapshot(tracer, julia, libtensor):
    job = tracer.start_preloaded(*julia, PROGRAMS / JULIA, env=libtensor)
    assert job.ask("ready") == "ready"
    job.signal(signal.SIGUSR1)
    wait_until(lambda: job.report("--top", 1).snapshots, "a snapshot")
    assert job.ask("alive") == "alive"
    job.finish().expect(0)

    report = job.report("--at", 1)
    for marker, size, count in [
        ("inlined", 10008, 5),
        ("caller", 10008, 5),
        ("library", 10016, 5),
        ("task", 10024, 1),
        ("top_level", 10032, 1),
    ]:
        assert report.blocks_at(line_of(JULIA, marker), size) == count, marker
    assert report.at(line_of(JULIA, "array"), "heap").bytes >= 5 * (8 << 20)
    assert report.at(line_of(JULIA, "mapped"), "mmap").count >= 5
    (site,) = (site for site in report.sites if site["bytes"] == 5 * 10008)
    assert [(frame["language"], frame["function"]) for frame in site["stack"][:2]] == [
        ("julia", "inlined"),
        ("julia", "leak"),
    ]


def test_julia_stress(tracer, julia, scale):
    seconds = scale(3, 300)
    command = [*julia, "--threads=4", PROGRAMS / "julia/stress.jl", seconds]
    result = tracer.preload(*command, timeout=seconds + 180)
    assert result.expect(0).stdout == "ok\n"
    assert result.report.blocks_at(line_of("julia/stress.jl", "witness"), 43208) == 1


@pytest.mark.full
def test_unknown_jvm_gives_native_frames(tracer, libtensor):
    sources = (PROGRAMS / JAVA, PROGRAMS / "jvm/Native.java")
    tracer.untraced(environment("jdk-11", "javac"), "-d", ".", *sources).expect(0)
    report = tracer.trace(environment("jdk-11", "java"), "Frames", env=libtensor)
    assert Amount.of(report.sites_in("tensor.c", "heap")).bytes >= 20 * (10008 + 10032)
    assert not report.sites_in("Frames.java", "heap")
    assert report.warns_of("JVM")


@pytest.mark.full
def test_unknown_julia_gives_native_frames(tracer, libtensor):
    julia = [environment("julia-1.10", "julia"), "--startup-file=no"]
    report = tracer.trace(*julia, PROGRAMS / JULIA, env=libtensor)
    assert Amount.of(report.sites_in("tensor.c", "heap")) == (5, 5 * 10016)
    assert not report.sites_in("frames.jl", "heap")
    assert report.warns_of("Julia")
