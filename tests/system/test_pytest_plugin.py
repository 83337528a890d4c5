"""`leakline check --pytest` on suites that know nothing of it."""

import re
import signal
from xml.etree import ElementTree

import pytest

from harness import PROGRAMS, line_of

MIXED = "suites/mixed.py"


def named(pattern, result):
    return set(re.findall(rf"^{pattern}: \S+::(\w+)", result.stderr, re.M))


def leaks(result):
    return {each["test"].rpartition("::")[2]: each for each in result.report.findings}


@pytest.fixture
def run_suite(tracer, tmp_path):
    def run(python, suite, *options, env=None):
        isolated = ["-p", "no:cacheprovider", "--strict-markers", f"--basetemp={tmp_path}/inner"]
        command = [python, "-m", "pytest", PROGRAMS / suite, *isolated, *options]
        return tracer.check(*command, options=["--pytest", "--junit", "gate.xml"], env=env)

    return run


@pytest.mark.parametrize("options", [(), ("-n", "2")], ids=["plain", "xdist"])
def test_only_leaking_tests_are_found(run_suite, python, options):
    result = run_suite(python, MIXED, *options).expect(1)
    marks = {
        "test_leaks_heap": "heap",
        "test_leaks_descriptor": "descriptor",
        "test_leaks_mapping": "mapping",
        "test_leaks_beyond_its_budget": "descriptor",
    }
    assert "10 passed" in result.stdout
    assert leaks(result).keys() == marks.keys()
    assert all(line_of(MIXED, marks[name]).matches(f["blame"]) for name, f in leaks(result).items())
    assert leaks(result)["test_leaks_beyond_its_budget"]["count_per_step"] == 3
    assert named("ran again in a second process", result) == {*marks, "test_first_use_cache"}


def test_marker_covers_the_whole_run(run_suite, python):
    assert "6 passed" in run_suite(python, MIXED, "-k", "not test_leaks").expect(0).stdout


def test_cycle(run_suite, python, libtensor):
    suite = "incidents/trainer_cycle.py"
    result = run_suite(python, suite, env=libtensor).expect(1)
    ((name, finding),) = leaks(result).items()
    assert (name, finding["reasons"]) == ("test_strong_link", ["cycle"])
    assert str(line_of(suite, "blame")) in result.stderr


def test_healthy_suite(run_suite, torch_python):
    assert "50 passed" in run_suite(torch_python, "suites/healthy.py").expect(0).stdout


def test_the_users_process_is_left_alone(run_suite, python, tmp_path):
    result = run_suite(python, "suites/with_effects.py").expect(1)
    assert "7 passed" in result.stdout
    assert (tmp_path / "mail").read_text() == "sent\n"
    assert named("not run again, .*effects", result) == {"test_sends_mail"}
    assert leaks(result).keys() == {"test_leaks_and_logs", "test_leaks_little_in_a_scratch_folder"}
    first, *later = (tmp_path / "pids").read_text().split()
    assert later and first not in later
    assert len(list((tmp_path / "inner").glob("test_leaks_little*0/scratch"))) == 1


@pytest.mark.parametrize("options", [("-Werror",), ("-n", "1")], ids=["strict", "xdist"])
def test_a_suspect_that_cannot_be_judged_gives_no_pass(run_suite, python, tmp_path, options):
    result = run_suite(python, "suites/unrepeatable.py", *options).expect(3)
    assert "7 passed" in result.stdout and "leakline(exempt=True)" in result.stderr
    unjudged = {
        f"test_unjudged_{how}" for how in ("fails", "skips", "exits", "dies", "setup", "case")
    }
    assert named("not judged", result) == unjudged
    errors = ElementTree.parse(tmp_path / "gate.xml").findall(".//error/..")
    assert {case.get("name").rpartition("::")[2] for case in errors} == unjudged
    assert "test_repeatable" in named("ran again in a second process", result)


def test_a_threads_late_release_does_not_hide_a_leak(tracer, build, python, tmp_path):
    library = build.library("native/late_release.c")
    test = f"import ctypes\nlibrary = ctypes.CDLL('{library}')\ndef test_it(): library.fetch()\n"
    (tmp_path / "test_it.py").write_text(test)
    result = tracer.check(python, "-m", "pytest", options=["--pytest"]).expect(1)
    assert leaks(result)["test_it"]["bytes_per_step"] == 100_000


def test_a_bad_marker_is_named(tracer, python, tmp_path):
    test = "import pytest\n@pytest.mark.leakline(fd='1k')\ndef test_it(): pass\n"
    (tmp_path / "test_it.py").write_text(test)
    result = tracer.check(python, "-m", "pytest", options=["--pytest"]).expect(3)
    assert "fd='1k' is not a count" in result.stderr


def test_a_session_that_is_stopped_gives_no_pass(tracer, python, tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it():\n    print('\\nready')\n    input()\n")
    job = tracer.start_under("check", python, "-um", "pytest", "-s", options=["--pytest"])
    while job.read_line() != "ready":
        pass
    job.signal(signal.SIGTERM)
    assert job.wait() == 3
    assert "pytest ended before its tests were judged" in job.finish().stderr
