"""Leaks in the JVM's and Julia's own heaps, and garbage that only looks like one."""

import json
import re

import pytest

from harness import PROGRAMS, ci, environment, full_case, line_of, wait_until

pytestmark = ci

JAVA = "heaps/Jobs.java"
JULIA = "heaps/jobs.jl"
MIB = 1 << 20

# The marker of the acquiring line, the keeper's path, and the true bytes in a second.
JAVA_LEAKS = {
    "map": ("map", ["class Jobs", "RESULTS"], 20_000 * 1088),
    "field": ("field", ["class Jobs", "METER", ".history"], 20_000 * 1064),
    "thread": ("thread", ["class Jobs", "SCRATCH", ".get()"], 20_000 * 1040),
    "chain": ("chain", ["class Jobs", "latest"], 20_000 * 832),
    "local": ("local", ["Jobs.keepLocally() at Jobs.java", "a variable"], 20_000 * 1040),
    "direct": ("direct", ["class Jobs", "OPEN"], 200 * 65536),
    "handle": ("handle", ["class Jobs", "OPEN"], 200 * 65536),
    "lost": ("handle", None, 200 * 65536),
    "stream": ("stream", ["class Jobs", "OPEN"], 0),
}
JULIA_LEAKS = {
    "const": ("const", ["module Main", "RESULTS"], 20_000 * 896),
    "global": ("global", ["module Main", "meter", ".history"], 20_000 * 896),
    "strings": ("strings", ["module Store", "NAMES"], 20_000 * 824),
    "closure": ("closure", ["module Main", "record", ".seen"], 20_000 * 896),
    "let": ("let", ["module Main", "a variable of remember()"], 20_000 * 896),
    "task": ("task", ["a task", "a local variable"], 20_000 * 896),
    "arrays": ("arrays", ["module Main", "KEPT"], 200 * 65536),
    "handle": ("handle", ["module Main", "KEPT"], 200 * 65536),
    "lost": ("handle", None, 200 * 65536),
}
JAVA_HEALTHY = [
    f"healthy_{job}" for job in ("cache", "window", "garbage", "warm_up", "direct", "cleaner")
]
JULIA_HEALTHY = [f"healthy_{job}" for job in ("window", "cache", "garbage", "finalizer")]

JVMS = [f"{jdk}-{collector}" for jdk in (17, 25) for collector in ("G1", "Parallel", "Serial", "Z")]
# CI takes each job on one of them, and the full tier on all.
JAVA_IN_CI = {
    *(("17-G1", "map"), ("25-Z", "thread"), ("17-Parallel", "local"), ("25-G1", "direct")),
    *(("25-Serial", "healthy_window"), ("17-G1", "healthy_cache"), ("17-Z", "healthy_direct")),
}
JULIA_IN_CI = {"const", "task", "healthy_window"}


def java_cases(jobs):
    return [
        (jvm, job) if (jvm, job) in JAVA_IN_CI else full_case(jvm, job)
        for jvm in JVMS
        for job in jobs
    ]


def julia_cases(jobs):
    return [job if job in JULIA_IN_CI else full_case(job) for job in jobs]


@pytest.fixture
def java_job(build):
    def command(jvm, *arguments, options=()):
        jdk, collector = jvm.split("-")
        return [
            "java" if jdk == "17" else environment("jdk-25", "java"),
            *(
                "--enable-native-access=ALL-UNNAMED",
                f"-XX:+Use{collector}GC",
                "-Xmx400m",
                "-Xmn16m",
            ),
            *options,
            *("-cp", build.classes(JAVA, "jvm/Native.java"), "Jobs", *arguments),
        ]

    return command


def assert_leak(result, source, marker, path, bytes_per_second):
    (finding,) = result.expect(1).report.findings
    assert result.stdout == "done\n"
    assert result.report.findings_at(line_of(source, marker)), result.stderr
    # A busy machine may slow the job down.
    assert 0.4 * bytes_per_second <= finding["bytes_per_second"], result.stderr
    assert finding["bytes_per_second"] <= max(1.5 * bytes_per_second, MIB), result.stderr
    if path is None:
        assert finding["keeper"] is None and finding["unreferenced"], result.stderr
    else:
        steps = [re.sub(r":\d+$", "", step) for step in finding["keeper"]["path"]]
        assert steps == path, result.stderr
    return finding


@pytest.mark.parametrize(("jvm", "job"), java_cases(JAVA_LEAKS))
def test_java_leak(tracer, java_job, libtensor, jvm, job):
    result = tracer.check(*java_job(jvm, job, 5), env=libtensor)
    finding = assert_leak(result, JAVA, *JAVA_LEAKS[job])
    if job in ("map", "thread", "local"):
        site = result.report.sites_of(finding)[0]
        assert (site["pool"], site["stack"][0]["function"]) == ("jvm", "new float[]")
        assert finding["limit"] == "-Xmx reached"
        assert 8 < finding["seconds_to_limit"] < 40


@pytest.mark.parametrize(("jvm", "job"), java_cases(JAVA_HEALTHY))
def test_java_garbage_is_no_leak(tracer, java_job, libtensor, jvm, job):
    result = tracer.check(*java_job(jvm, job, 5), env=libtensor)
    assert result.expect(0).stdout == "done\n"
    if job in ("healthy_direct", "healthy_cleaner"):
        assert "garbage" in [each["cause"] for each in result.report.explanations]


@pytest.mark.parametrize("job", julia_cases(JULIA_LEAKS))
def test_julia_leak(tracer, julia, libtensor, job):
    result = tracer.check(*julia, PROGRAMS / JULIA, job, 7, env=libtensor)
    finding = assert_leak(result, JULIA, *JULIA_LEAKS[job])
    if job == "const":
        assert result.report.sites_of(finding)[0]["pool"] == "julia"


@pytest.mark.parametrize("job", julia_cases(JULIA_HEALTHY))
def test_julia_garbage_is_no_leak(tracer, julia, libtensor, job):
    result = tracer.check(*julia, PROGRAMS / JULIA, job, 7, env=libtensor)
    assert result.expect(0).stdout == "done\n"


@pytest.mark.full
def test_a_scala_object_is_named_as_in_its_source(tracer, build):
    result = tracer.check(
        "scala", "-J-Xmx400m", "-cp", build.classes("heaps/Store.scala"), "Store", 5
    )
    (finding,) = result.expect(1).report.findings
    assert line_of("heaps/Store.scala", "history").matches(finding["blame"])
    assert finding["keeper"]["path"] == ["class Store", "history"]
    assert finding["keeper"]["length"] > 10_000


def test_growth_that_nothing_has_shown_alive_is_undecided(tracer, java_job, libtensor):
    command = java_job("17-Parallel", "map", 3, options=["-Xms400m"])
    result = tracer.check(*command, options=["--keepers", "off"], env=libtensor).expect(3)
    assert line_of(JAVA, "map").matches(result.report.explanations[0]["blame"])


@pytest.mark.full
def test_a_look_that_is_cut_short_goes_by_the_keepers_length(tracer, java_job, libtensor):
    command = java_job("17-Parallel", "map", 8, options=["-Xms400m"])
    result = tracer.check(*command, env=libtensor).expect(1)
    looks = [(path, json.loads(path.read_text())) for path in result.folder.glob("*.keepers")]
    looks.sort(key=lambda each: each[1]["unix_ns"])

    def findings_if(**changes):
        for path, look in looks[1:]:
            for sighting in look["sightings"]:
                sighting.update(reachable=0.1, settled=False, **changes)
            path.write_text(json.dumps(look))
        return json.loads(tracer.cli("report", result.folder, "--format", "json").stdout)[
            "findings"
        ]

    assert findings_if()
    assert not findings_if(keeper=looks[0][1]["sightings"][0]["keeper"])


@pytest.mark.parametrize("runtime", ["jvm", full_case("julia")])
def test_why_names_the_keeper_under_the_bare_preload(tracer, java_job, julia, libtensor, runtime):
    command = (
        java_job("17-G1", "map", 15)
        if runtime == "jvm"
        else [*julia, PROGRAMS / JULIA, "const", 30]
    )
    job = tracer.start_preloaded(*command, mode="auto", env=libtensor)
    job.report_once(lambda report: report.total("heap").bytes > 80 * MIB)

    def keepers():
        answer = json.loads(tracer.cli("why", job.pid, "--format", "json").expect(0).stdout)
        return [each["keeper"]["path"] for each in answer["growth"] if each["keeper"]]

    wait_until(lambda: any(path[1] == "RESULTS" for path in keepers()), "the keeper")
    job.kill()


@pytest.mark.parametrize("jvm", ["17-G1", full_case("25-G1")])
def test_a_walk_is_valid_jni_and_stops_nothing(tracer, java_job, libtensor, tmp_path, jvm):
    log = tmp_path / "jvm.log"
    options = ["-Xcheck:jni", f"-Xlog:safepoint,gc:file={log}"]
    result = tracer.run(*java_job(jvm, "field", 6, options=options), env=libtensor).expect(0)
    # Those checks slow a walk so much that it may not reach enough of the list to decide the job.
    growth = result.report.findings + result.report.explanations
    assert growth[0]["keeper"]["path"] == JAVA_LEAKS["field"][1]
    assert "JNI" not in result.stdout and "WARNING" not in result.stdout
    assert not re.search("HeapWalk|HeapIterate|Full", log.read_text())


@pytest.mark.parametrize("young", ["-Xmn300m", full_case("-Xmn16m")])
def test_a_jvm_with_many_frames_is_not_paused_and_does_not_pass(
    tracer, java_job, libtensor, tmp_path, young
):
    log = tmp_path / "jvm.log"
    options = [young, "-Xms400m", f"-Xlog:safepoint:file={log}"]
    tracer.check(*java_job("17-Parallel", "deep", 6, options=options), env=libtensor).expect(3)
    assert not re.search("HeapWalk|DeoptimizeFrame", log.read_text())


@pytest.fixture
def agent(build):
    headers = environment("jdk-25", "java").resolve().parents[1] / "include"
    return build("heaps/profiler.c", "-shared", "-fPIC", f"-I{headers}", f"-I{headers}/linux")


def test_a_heap_that_grows_unsampled_does_not_pass(tracer, java_job, libtensor, agent):
    command = java_job("17-G1", "map", 4, options=["-Xms8m", f"-agentpath:{agent}"])
    explanation = tracer.check(*command, env=libtensor).expect(3).report.explanations[0]
    assert explanation["cause"] == "runtime-heap" and explanation["to_decide"]


@pytest.mark.parametrize("when", ["attached", full_case("at start")])
def test_a_profiler_gets_the_sampler(tracer, java_job, libtensor, agent, when):
    options = [f"-agentpath:{agent}"] if when == "at start" else []
    job = tracer.start_preloaded(
        *java_job("17-G1", "healthy_garbage", 60, options=options), env=libtensor
    )
    if when == "attached":
        job.report_once(lambda report: report.seconds > 1)
        answer = tracer.untraced("jcmd", job.pid, "JVMTI.agent_load", agent).expect(0)
        assert "return code: 0" in answer.stdout
    assert job.read_line() == "sampled"
    assert job.kill().report.warns_of("a profiler has the JVM's sampler")
