"""The pytest plugin changes nothing in pytest's own report, whatever the suite does."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from harness import PROGRAMS, ci_case, environment, line_of

LEAK = line_of("suites/residue.py", "leak")


@dataclass
class Session:
    result: object
    cases: dict  # by name, the JUnit case's elements
    properties: list  # of the whole suite

    def leaks(self):
        return {each["test"].rpartition("::")[2]: each for each in self.result.report.findings}

    def counts(self):
        return re.findall(r"\d+ [a-z ]+(?=,| in )", self.result.stdout.splitlines()[-1])

    def essence(self, name):
        """Leaves out addresses and threads' ids."""
        return [
            (inner.tag, inner.attrib, re.sub(r"0x\w+|\d{9,}", "", inner.text or ""))
            for part in self.cases[name]
            for inner in part.iter()
            if inner.tag != "properties"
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
        assert traced.essence(name) == plain.essence(name), name


@pytest.mark.parametrize(
    "options",
    [(), *map(ci_case, [("-Werror",), ("-x",), ("--setup-show",)])],
    ids=lambda words: "".join(words),
)
def test_ordinary_suite_is_unchanged(run, either_python, options):
    plain = run(either_python, "ordinary.py", *options, traced=False)
    traced = run(either_python, "ordinary.py", *options)
    assert_same_cases(traced, plain)
    assert not traced.leaks()
    assert traced.counts() == plain.counts()
    for text in ("the server stops", "warned", "SETUP ", "TEARDOWN "):
        assert traced.result.stdout.count(text) == plain.result.stdout.count(text), text
    assert "leakline_pytest" not in traced.result.stdout
    frames = [frame for site in traced.result.report.sites for frame in site["stack"]]
    assert {f["own"] for f in frames if "/leakline_pytest/" in (f["file"] or "")} == {False}


def test_other_plugins(run, current_python):
    plain = run(current_python, "with_plugins.py", "-v", traced=False)
    traced = run(current_python, "with_plugins.py", "-v")
    traced.result.expect(1)
    assert_same_cases(traced, plain)
    assert traced.leaks().keys() == {name for name in plain.cases if name.startswith("test_leaks")}
    assert all(LEAK.matches(finding["blame"]) for finding in traced.leaks().values())
    unjudged = re.findall(r"^not judged: \S+::(\w+)", traced.result.stderr, re.M)
    assert set(unjudged) == {name for name in plain.cases if name.startswith("test_unjudged")}
    for text in ("RERUN", "SUBPASSED", "SUBSKIPPED", "SUBFAILED"):
        assert traced.result.stdout.count(text) == plain.result.stdout.count(text) > 0, text


def test_the_cache_of_last_failures_is_the_first_runs(run, current_python):
    run(current_python, "with_plugins.py", "-k", "times_out or retries")
    assert list(run(current_python, "with_plugins.py", "--last-failed").cases) == ["test_times_out"]


def test_doctests(run, either_python):
    text_file = PROGRAMS / "suites/documented.txt"
    traced = run(either_python, "documented.py", text_file, "--doctest-modules")
    traced.result.expect(1)
    assert traced.counts() == ["4 passed"] and len(traced.leaks()) == 3
    for file, marker in (
        ("documented.py", "function"),
        ("documented.py", "example"),
        ("documented.txt", "text"),
    ):
        assert re.search(rf"{line_of(f'suites/{file}', marker)}\b", traced.result.stderr)


def test_what_pytest_acquires_is_not_the_launchers(tracer, python):
    result = tracer.check(python, PROGRAMS / "suites/launcher.py", options=["--pytest"]).expect(0)
    assert result.stderr.splitlines().count("ran") == 1 and "ran again" not in result.stderr
