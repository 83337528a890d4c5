"""`leakline check --pytest` on suites that know nothing of it."""

from xml.etree import ElementTree

import pytest

from harness import PROGRAMS, line_of

MIXED = "suites/mixed.py"


@pytest.fixture
def run_suite(tracer, tmp_path):
    """Returns check's result, and for each test what it failed with, or "" if it passed."""

    def run(python, suite, *options, env=None):
        isolated = ["-p", "no:cacheprovider", "--strict-markers", f"--basetemp={tmp_path}/inner"]
        command = [python, "-m", "pytest", PROGRAMS / suite, "--junitxml=inner.xml", *isolated]
        result = tracer.check(*command, *options, options=["--pytest"], env=env)
        outcomes = {}
        for case in ElementTree.parse(tmp_path / "inner.xml").iter("testcase"):
            problems = case.findall("failure") + case.findall("error")
            text = "".join(f"{problem.get('message')} {problem.text}" for problem in problems)
            outcomes[case.get("name")] = outcomes.get(case.get("name"), "") + text
        return result, outcomes

    return run


@pytest.mark.parametrize("options", [(), ("-n", "2")], ids=["plain", "xdist"])
def test_only_leaking_tests_fail(run_suite, python, options):
    result, outcomes = run_suite(python, MIXED, *options)
    result.expect(1)
    leaking = {
        "test_leaks_heap": "heap",
        "test_leaks_descriptor": "descriptor",
        "test_leaks_mapping": "mapping",
        "test_leaks_beyond_its_budget": "descriptor",
    }
    assert len(outcomes) == 10
    assert {name for name, failure in outcomes.items() if failure} == set(leaking)
    for name, marker in leaking.items():
        assert str(line_of(MIXED, marker)) in outcomes[name]
    assert {finding["test"].rpartition("::")[2] for finding in result.report.findings} == set(
        leaking
    )


def test_marker_covers_the_whole_run(run_suite, python):
    result, outcomes = run_suite(python, MIXED, "-k", "not test_leaks")
    result.expect(0)
    assert list(outcomes.values()) == [""] * 6


def test_cycle(run_suite, python, libtensor):
    suite = "incidents/trainer_cycle.py"
    result, outcomes = run_suite(python, suite, env=libtensor)
    result.expect(1)
    assert str(line_of(suite, "blame")) in outcomes["test_strong_link"]
    assert "cycle" in outcomes["test_strong_link"].replace("trainer_cycle", "").lower()
    assert outcomes["test_weak_link"] == ""


def test_healthy_suite(tracer, run_suite, torch_python):
    result, outcomes = run_suite(torch_python, "suites/healthy.py")
    assert not tracer.report(result.folder, "--top", 1).findings
    result.expect(0)
    assert list(outcomes.values()) == [""] * 50
