"""A finding says what keeps its resources, and which line fills that."""

import signal
from unittest.mock import ANY

import pytest

from harness import (
    ALLOCATORS,
    PROGRAMS,
    ci,
    ci_case,
    environment,
    full_case,
    line_of,
    system_library,
)

KEEPERS = PROGRAMS / "keepers"
# For each marked line, the end of its keeper's path, and its type.
HOLDERS = {
    "list": (["items"], "list"),
    "dict": (["table"], "dict"),
    "instance": (["meter", ".history"], "list"),
    "set": (["unique"], "set"),
    "deque": (["line"], "collections.deque"),
    "queue": (["waiting", ".queue"], "collections.deque"),
    "slots": (["slotted", ".rows"], "list"),
    "class": (["Registry", ".entries"], "dict"),
    "module": (["module __main__", "everything"], "list"),
    "closure": (["record", "recorded"], "list"),
    "default": (["remember", ".__defaults__", "[…]"], "list"),
    "generator": (["generator", "collected"], "list"),
    "thread_local": (["local", ".kept"], "list"),
    "nested": (["groups", "[…]"], "list"),
    "cache": (["Registry", ".features", "(its cache)"], "dict"),
    "getattr": (["state", "._state", '["seen"]'], "list"),
    "atexit": (["module atexit", "(atexit's callbacks)"], ANY),
    "chain": (["newest"], "Link"),
    "traceback": (["errors"], "list"),
}
HANDLES = {
    "file": "files",
    "socket": "sockets",
    "mapping": "maps",
    "segment": "segments",
    "thread": "threads",
}
TRAINERS_LEAKS = [
    "values",
    "outputs",
    "decoded",
    "cache",
    "failures",
    "history",
    "ATTENTION",
    "heads",
]


def finding_at(report, program, mark):
    line = line_of(f"keepers/{program}", mark)
    return next((each for each in report.findings if line.matches(each["blame"])), None)


def keeper_at(report, program, mark):
    return (finding_at(report, program, mark) or {}).get("keeper")


def have_keepers(program, marks, filled=()):
    def is_ready(report):
        keepers = {mark: keeper_at(report, program, mark) for mark in marks}
        return all(keepers.values()) and all(keepers[mark]["grown_at"] for mark in filled)

    return is_ready


def assert_finds_holders(job):
    filled = ["list", "dict", "instance"]
    report = job.report_once(have_keepers("holders.py", HOLDERS, filled))
    job.finish().expect(0)
    for mark, (path, type_name) in HOLDERS.items():
        keeper = keeper_at(report, "holders.py", mark)
        assert keeper, (mark, report)
        assert (keeper["path"][-len(path) :], keeper["type"]) == (path, type_name), mark
    for mark in filled:
        keeper = keeper_at(report, "holders.py", mark)
        assert keeper["certain"] and keeper["path"][0].startswith("main() at holders.py:")
        assert line_of("keepers/holders.py", f"fills_{mark}").matches(keeper["grown_at"])
    assert len(report.findings) == len(HOLDERS)
    return report


@pytest.mark.parametrize(
    "version",
    ["3.8", "3.10", "3.12", "3.13", "3.14", "3.14t", "3.15", *map(full_case, ["3.9", "3.11"])],
)
@ci
def test_every_holder_on_every_python(tracer, version):
    python = environment("pytest" if version == "3.12" else f"python-{version}", "python")
    job = tracer.start_under("run", python, KEEPERS / "holders.py")
    report = assert_finds_holders(job)
    hints = {mark: finding_at(report, "holders.py", mark)["hint"] for mark in HOLDERS}
    assert {mark: hint for mark, hint in hints.items() if hint} == {
        "cache": "cache-keyed-on-self",
        "traceback": "traceback",
        "atexit": "exit-callback",
    }
    # The keys of a dict are the job's data.
    assert not [
        path for path in job.folder.iterdir() if path.is_file() and b"secret-1" in path.read_bytes()
    ]


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])
def test_other_allocators(tracer, python, allocator):
    env = {"LD_PRELOAD": system_library(ALLOCATORS[allocator])}
    assert_finds_holders(tracer.start_under("run", python, KEEPERS / "holders.py", env=env))


def test_descriptors_mappings_segments_and_threads(tracer, python):
    job = tracer.start_under("run", python, KEEPERS / "handles.py")
    report = job.report_once(have_keepers("handles.py", HANDLES))
    job.finish().expect(0)
    paths = {mark: keeper_at(report, "handles.py", mark)["path"] for mark in HANDLES}
    assert paths == {mark: ["module __main__", name] for mark, name in HANDLES.items()}


@pytest.mark.parametrize(
    ("program", "paths"),
    [
        ("natives.c", {"linked": "queue.pending"}),
        (
            "natives.cpp",
            {
                "vector": "acme::buffers",
                "map": "acme::cache.entries",
                "list": "acme::server.sessions",
            },
        ),
        ci_case("natives.rs", {"vec": "natives::STORE.batches"}),
    ],
)
def test_native_globals_and_fields(tracer, build, program, paths):
    if program.endswith(".rs"):
        tracer.untraced("/usr/bin/rustc", "-g", "-O", KEEPERS / program).expect(0)
    binary = "./natives" if program.endswith(".rs") else build(f"keepers/{program}", "-O2")
    job = tracer.start_under("run", binary)
    report = job.report_once(have_keepers(program, paths))
    job.finish().expect(0)
    assert {mark: "".join(keeper_at(report, program, mark)["path"][1:]) for mark in paths} == paths


@pytest.mark.full
def test_a_busy_trainer_with_decoys(tracer, torch_python, scale):
    program, right, runs = "busy_trainer.py", 0, scale(1, 20)
    for _ in range(runs):
        job = tracer.start_under("run", torch_python, KEEPERS / program)
        report = job.report_once(have_keepers(program, TRAINERS_LEAKS))
        job.finish().expect(0)
        for mark in TRAINERS_LEAKS:
            keeper = keeper_at(report, program, mark) or {"path": [""], "certain": False}
            is_right = mark in keeper["path"][-1]
            assert is_right or not keeper["certain"], (mark, keeper)
            right += is_right
            if is_right and mark != "cache" and keeper["grown_at"]:
                assert line_of(f"keepers/{program}", f"fills_{mark}").matches(keeper["grown_at"])
    assert right >= int(0.95 * runs * len(TRAINERS_LEAKS)), report
    hints = {finding["hint"] for finding in report.findings}
    assert hints <= {None, "autograd-graph", "view-pins-base", "traceback"} and len(hints) >= 3


@pytest.mark.parametrize("holder", ["deque", "queue", "cache"])
def test_a_bounded_holder_is_filling_if_it_will_fit(tracer, python, holder):
    job = tracer.start_under("check", python, KEEPERS / "bounded.py", holder, 10_000)
    job.report_once(lambda report: any(each["keeper"] for each in report.explanations))
    result = job.finish().expect(0)
    explanation = result.report.explanations[0]
    assert (explanation["cause"], explanation["keeper"]["max_length"]) == ("filling", 10_000)
    assert explanation["when_full"]["bytes"] == pytest.approx(10_000 * 50_000, rel=0.5)
    assert "that stops at 10,000" in result.stderr


def test_a_bounded_holder_that_will_not_fit_is_a_finding(tracer, python):
    job = tracer.start_under("check", python, KEEPERS / "bounded.py", "deque", 10**9)
    job.report_once(lambda report: any(each["keeper"] for each in report.findings))
    assert "which does not fit" in job.finish().expect(1).stderr


def test_every_output_has_the_keeper_after_sigkill(tracer, python):
    job = tracer.start_under("run", python, KEEPERS / "troubles.py", "none")
    job.report_once(have_keepers("troubles.py", ["leaks"], ["leaks"]))
    assert job.kill().status == -signal.SIGKILL
    text = "kept by kept[…][…][…][…], a list of"
    assert text in tracer.text(job.folder) and "filled at troubles.py:" in tracer.text(job.folder)
    assert "filledAt" in tracer.text(job.folder, "--format", "html")
    tracer.cli("check", job.folder, "--junit", "out.xml").expect(1)
    assert text in (tracer.folder / "out.xml").read_text()


@pytest.mark.parametrize("target", ["folder", "pid"])
def test_why_looks_at_a_job_under_the_bare_preload(tracer, python, target):
    job = tracer.start_preloaded(python, KEEPERS / "troubles.py", "none", mode="auto")
    report = job.report_once(lambda report: report.findings)
    assert report.findings[0]["keeper"] is None
    for _ in range(5):
        answer = tracer.cli("why", job.folder if target == "folder" else job.pid).expect(0).stdout
        if "kept by" in answer:
            break
    assert "kept by kept" in answer
    assert job.finish().expect(0).report.findings[0]["keeper"]["type"] == "list"
    assert "kept by kept" in tracer.cli("why", job.folder).expect(3).stdout


def test_no_look_is_taken_unless_it_is_wanted(tracer, python):
    job = tracer.start_under(
        "run", python, KEEPERS / "troubles.py", "none", options=["--keepers", "off"]
    )
    job.report_once(lambda report: report.findings and report.seconds > 3)
    assert not list(job.finish().folder.glob("*.keepers"))
    # A first tooth that lasts until the first check would be worth a look.
    sawtooth = """if 1:
        from pace import steps
        for step in steps():
            kept = [*kept, bytearray(1 << 20)] if step % 8 else []"""
    job = tracer.start_under("run", python, "-c", sawtooth, env={"PYTHONPATH": KEEPERS})
    job.report_once(lambda report: report.seconds > 4)
    assert not list(job.finish().expect(0).folder.glob("*.keepers"))


def test_a_missing_decref_is_named(tracer, python):
    source = """if 1:
        import ctypes, sys
        from pace import steps
        for _ in steps():
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytearray(50_000)))"""
    job = tracer.start_under("check", python, "-c", source, env={"PYTHONPATH": KEEPERS})
    job.report_once(lambda report: any(each["unreferenced"] for each in report.findings))
    result = job.finish().expect(1)
    assert "missing Py_DECREF" in result.stderr and not result.report.findings[0]["keeper"]


def test_a_filling_line_that_was_not_observed_is_only_probable(tracer, python):
    env = {"LEAKLINE_SAMPLE": "1M"}
    options = ["--mode", "sampled"]
    job = tracer.start_under("run", python, KEEPERS / "same_name.py", options=options, env=env)
    job.report_once(have_keepers("same_name.py", ["leaks"], ["leaks"]))
    result = job.finish().expect(0)
    keeper = keeper_at(result.report, "same_name.py", "leaks")
    # Now and then the list's first buffer is a sample.
    is_guess = keeper["grown_at"]["line"] == 9
    assert keeper["grown_at_certain"] == (not is_guess)
    assert ("probably filled at" in result.stderr) == is_guess
    assert ("probably filled at" in tracer.text(job.folder, "--format", "html")) == is_guess


@pytest.mark.parametrize(
    ("scenario", "name", "copies"),
    [
        ("threads", "results", 12),
        ("tasks", "received", 12),
        ("after_forks", "history", 1),
        ("big_heap", ".history", 1),
    ],
)
def test_jobs_of_real_sizes(tracer, python, scenario, name, copies):
    job = tracer.start_under("run", python, KEEPERS / "crowds.py", scenario)
    report = job.report_once(have_keepers("crowds.py", [scenario]))
    job.kill()
    keeper = keeper_at(report, "crowds.py", scenario)
    assert (keeper["path"][-1], keeper["others"]) == (name, [])
    assert copies / 2 <= keeper["copies"] <= copies


def test_two_holders_are_both_named(tracer, python):
    job = tracer.start_under("check", python, KEEPERS / "crowds.py", "two_holders")
    job.report_once(
        lambda report: (keeper_at(report, "crowds.py", "two_holders") or {}).get("others")
    )
    result = job.finish().expect(1)
    keeper = keeper_at(result.report, "crowds.py", "two_holders")
    assert {each["path"][-1] for each in [keeper, *keeper["others"]]} == {"order", "by_step"}
    assert "; and by " in result.stderr


def test_lines_that_share_a_keeper_have_the_time_left_of_their_sum(tracer, python):
    command = ["prlimit", f"--as={8 << 30}", python, KEEPERS / "crowds.py", "two_lines"]
    job = tracer.start_under("run", *command)
    job.report_once(
        lambda report: report.seconds > 4 and [bool(f["keeper"]) for f in report.findings] == [True]
    )
    (finding,) = job.finish().expect(0).report.findings
    assert finding["bytes_per_second"] / finding["count_per_second"] == pytest.approx(
        100_000, rel=0.2
    )
    assert finding["seconds_to_limit"] < 1.05 * (8 << 30) / finding["bytes_per_second"]


def test_a_warning_that_cannot_wait_has_its_keeper(tracer, python):
    command = ["prlimit", f"--as={600 << 20}", python, KEEPERS / "crowds.py", "fast"]
    job = tracer.start_under("run", *command)
    assert "a leak in" in job.read_error_line()
    assert "kept by kept" in job.read_error_line()
