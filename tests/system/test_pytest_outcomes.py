"""The pytest plugin changes nothing in pytest's report but the outcome of a test that leaks."""

import json
import re
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from harness import PROGRAMS, ci_case, environment, line_of

NOT_JUDGED = "leakline_not_judged"
LEAK = f"{line_of('suites/residue.py', 'leak')} "


@dataclass
class Session:
    result: object
    cases: dict  # by name, the JUnit case's elements
    properties: list  # of the whole suite

    def failure(self, name):
        return "".join(part.text for part in self.cases[name] if part.tag == "failure")

    def counts(self):
        return re.findall(r"\d+ [a-z ]+(?=,| in )", self.result.stdout.splitlines()[-1])

    def essence(self, name):
        """Leaves out addresses and threads' ids."""
        return [
            (inner.tag, inner.attrib, re.sub(r"0x\w+|\d{9,}", "", inner.text or ""))
            for part in self.cases[name]
            for inner in part.iter()
            if inner.tag != "properties" and inner.get("name") != NOT_JUDGED
        ]


@pytest.fixture(scope="session")
def current_python():
    """It has the current pytest and plugins, where the system's has pytest 7."""
    return environment("pytest", "python")


@pytest.fixture(params=["python", ci_case("current_python")])
def either_python(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def run(tracer, tmp_path):
    def run(python, suite, *options, traced=True):
        settings = ["junit_family=xunit1", "junit_logging=all", f"cache_dir={tmp_path}/{traced}"]
        command = [python, "-m", "pytest", PROGRAMS / "suites" / suite, "--junitxml=inner.xml"]
        command += [*(f"--override-ini={setting}" for setting in settings), *options]
        gate = ["--pytest", "--junit", "gate.xml"]
        result = tracer.check(*command, options=gate) if traced else tracer.untraced(*command)
        assert "INTERNALERROR" not in result.stdout + result.stderr
        root = ElementTree.parse(tmp_path / "inner.xml")
        cases = {}
        for case in root.iter("testcase"):
            cases.setdefault(case.get("name"), []).extend(case)
        properties = [entry.attrib for entry in root.findall("testsuite/properties/property")]
        return Session(result, cases, properties)

    return run


def assert_same_cases(traced, plain):
    assert traced.cases.keys() == plain.cases.keys()
    assert traced.properties == plain.properties
    for name in plain.cases:
        if name.startswith("test_leaks"):
            assert LEAK in traced.failure(name), name
        else:
            assert traced.essence(name) == plain.essence(name), name


def assert_lists_unjudged(session):
    """In the trace, and in the summary and the JUnit file of both pytest and the gate."""
    expected = sorted(name for name in session.cases if name.startswith("test_unjudged"))
    listed = re.findall(r"^NOT JUDGED .*::(\w+) - \w", session.result.stdout, re.MULTILINE)
    assert sorted(listed) == expected
    marked = [
        name
        for name, parts in session.cases.items()
        if any(part.find(f"property[@name='{NOT_JUDGED}']") is not None for part in parts)
    ]
    assert sorted(marked) == expected
    lines = "".join(path.read_text() for path in session.result.folder.glob("*.tests"))
    entries = [entry for entry in map(json.loads, lines.splitlines()) if "unjudged" in entry]
    assert sorted(entry["unjudged"].rpartition("::")[2] for entry in entries) == expected
    assert all(entry.keys() == {"process", "unjudged", "why"} for entry in entries)
    by_gate = re.findall(r"^not judged: .*::(\w+): \w", session.result.stderr, re.MULTILINE)
    assert sorted(by_gate) == expected
    skipped = ElementTree.parse(session.result.folder.parent / "gate.xml").findall(".//skipped/..")
    assert sorted(case.get("name").rpartition("::")[2] for case in skipped) == expected


@pytest.mark.parametrize(
    "options", [(), ("-Werror",), ("-x",), ("--setup-show",)], ids=lambda words: "".join(words)
)
def test_ordinary_suite_is_unchanged(run, either_python, options):
    plain = run(either_python, "ordinary.py", *options, traced=False)
    traced = run(either_python, "ordinary.py", *options)
    assert_same_cases(traced, plain)
    assert_lists_unjudged(traced)
    assert traced.counts() == plain.counts()
    for text in ("the server stops", "warned", "SETUP ", "TEARDOWN "):
        assert traced.result.stdout.count(text) == plain.result.stdout.count(text), text
    assert "leakline_pytest" not in traced.result.stdout
    frames = [frame for site in traced.result.report.sites for frame in site["stack"]]
    assert {f["own"] for f in frames if "/leakline_pytest/" in (f["file"] or "")} == {False}


@pytest.mark.parametrize("options", [("-Werror",), ("-n", "1")], ids=["strict", "xdist"])
def test_unrepeatable_tests_pass_and_are_listed(run, either_python, options):
    traced = run(either_python, "unrepeatable.py", *options)
    traced.result.expect(0)
    assert traced.counts() == ["6 passed"]
    assert "the server stops" not in traced.result.stdout
    assert_lists_unjudged(traced)


def test_other_plugins(run, current_python):
    plain = run(current_python, "with_plugins.py", "-v", traced=False)
    traced = run(current_python, "with_plugins.py", "-v")
    traced.result.expect(1)
    assert_same_cases(traced, plain)
    assert_lists_unjudged(traced)
    for text in ("RERUN", "SUBPASSED", "SUBSKIPPED", "SUBFAILED"):
        assert traced.result.stdout.count(text) == plain.result.stdout.count(text) > 0, text


def test_stops_at_a_leak_and_returns_to_it(run, current_python):
    stopped = run(current_python, "with_plugins.py", "-x", "-k", "unexpectedly or retries")
    assert stopped.counts()[0] == "1 failed"
    assert "Captured stdout teardown" in stopped.result.stdout
    again = run(current_python, "with_plugins.py", "--last-failed")
    assert list(stopped.cases) == list(again.cases) == ["test_leaks_and_passes_unexpectedly"]


def test_doctests(run, either_python):
    text_file = PROGRAMS / "suites/documented.txt"
    traced = run(either_python, "documented.py", text_file, "--doctest-modules")
    traced.result.expect(1)
    assert traced.counts() == ["3 failed", "1 passed"]
    assert_lists_unjudged(traced)
    for name, file, marker in [
        ("documented.leaks", "documented.py", "function"),
        ("documented.leaks_in_its_example", "documented.py", "example"),
        ("documented.txt", "documented.txt", "text"),
    ]:
        assert f"{line_of(f'suites/{file}', marker)} " in traced.failure(name)


def test_what_pytest_acquires_is_not_the_launchers(tracer, python):
    result = tracer.check(python, PROGRAMS / "suites/launcher.py", options=["--pytest"]).expect(0)
    assert result.stderr.splitlines().count("ran") == 1
