"""No value on a command line reaches a trace or an output, unless the user asks for it."""

import gzip
import shutil

import pytest

from harness import PROGRAMS, ROOT

SECRET = "s3cr3tPassw0rd"
WAYS = [
    f"--token={SECRET}",
    *("--password", SECRET),
    f"https://user:{SECRET}@host/",
    f"API_KEY={SECRET}",
    f"-p{SECRET}",
    SECRET,
]
FORMATS = ["text", "json", "html", "markdown", "folded", "pprof"]


def files_with_the_secret(folder):
    def contents(path):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".pprof" else path.read_bytes()

    return [p for p in folder.rglob("*") if p.is_file() and SECRET.encode() in contents(p)]


def write_every_format(tracer, trace, *options):
    for name in FORMATS:
        tracer.text(trace, "--format", name, "-v", "--top", 0, "-o", f"report.{name}", *options)


@pytest.fixture
def job(python, build):
    """It hands its arguments on in every way that there is to start a program."""
    return [python, PROGRAMS / "python/launches.py", build("native/gate.c", "-static"), *WAYS]


@pytest.mark.parametrize("how", ["check", "preload", "untraced"])
def test_by_default_it_is_nowhere(tracer, job, how):
    if how == "preload":
        result = tracer.preload(*job, env={"LEAKLINE_QUIET": None})
    else:
        result = tracer.check(
            *job[2 * (how == "untraced") :], options=["--junit", "junit.xml", "-v"]
        )
    tracer.cli("snapshot", result.folder).expect(0)
    write_every_format(tracer, result.folder, "--arguments")
    assert SECRET not in result.stderr and not files_with_the_secret(tracer.folder)
    kept = ["--token=***", "--password", "***", "***", "API_KEY=***", "-p***", "***"]
    assert result.report.processes[0]["command"][-7:] == kept
    if how != "untraced":
        assert result.report.processes[0]["command"][:2] == list(map(str, job[:2]))
        assert result.report.folded and "untraced" in result.report.states()


def test_under_the_pytest_plugin(tracer, python):
    suite = [python, "-m", "pytest", "-p", "no:cacheprovider", PROGRAMS / "suites/mixed.py"]
    result = tracer.check(*suite, "-k", f"heap or {SECRET}", options=["--pytest"]).expect(1)
    assert SECRET not in result.stderr and not files_with_the_secret(tracer.folder)


def test_it_is_kept_when_asked_for(tracer, job):
    for result in (
        tracer.run(*job, options=["--arguments"]),
        tracer.preload(*job, env={"LEAKLINE_ARGUMENTS": 1}),
    ):
        untraced = next(each for each in result.report.processes if each["state"] == "untraced")
        for each in result.report.processes[0], untraced, result.report.folded[0]:
            assert SECRET in " ".join(each["command"])


def test_a_trace_of_an_earlier_release_shows_it_only_when_asked(tracer, tmp_path_factory):
    trace = tmp_path_factory.mktemp("stored") / "trace"
    shutil.copytree(ROOT / "tests/fixtures/v2-with-arguments", trace)
    write_every_format(tracer, trace)
    assert SECRET not in tracer.cli("check", trace, "--junit", "junit.xml").stdout
    assert files_with_the_secret(trace) and not files_with_the_secret(tracer.folder)
    for report in tracer.report(trace), tracer.report(trace, "--arguments"):
        assert report.states() == ["exited", "exited", "untraced"]
    commands = [each["command"] for each in report.processes + report.folded]
    assert len(commands) == 4 and all(SECRET in " ".join(command) for command in commands)
