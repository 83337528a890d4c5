"""`leakline run`, the text report and wrong usage."""

import json
import re
import signal

import pytest

from harness import LEAKLINE, ROOT, line_of

SOURCE = "native/hundred_bytes.c"
LEAK = line_of(SOURCE, "leak")
SUBCOMMANDS = ["run", "report", "snapshot", "check"]


def test_the_version_is_the_changelogs_first_entry(tracer):
    newest = re.search(r"^## (\d+\.\d+\.\d+)$", (ROOT / "docs/changelog.md").read_text(), re.M)[1]
    assert tracer.cli("--version").expect(0).stdout == f"leakline {newest}\n"


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_help(tracer, subcommand):
    assert subcommand in tracer.cli("--help").expect(0).stdout
    assert "Usage" in tracer.cli(subcommand, "--help").expect(0).stdout


@pytest.mark.parametrize(
    "arguments",
    [
        *SUBCOMMANDS,
        "explode",
        "run --mode fast -- true",
        "report missing",
        "report .",
        "report . --format yaml",
        "snapshot missing",
        "check missing",
        "check --limit bananas=3 -- true",
        "check --limit fd=many -- true",
        "check --suppressions missing -- true",
        "check --baseline missing -- true",
    ],
)
def test_wrong_usage(tracer, arguments):
    assert tracer.cli(*arguments.split()).expect(2).stderr


def test_failed_output_is_not_wrong_usage(tracer, build):
    folder = tracer.preload(build(SOURCE)).folder
    assert "No space" in tracer.cli("report", folder, "-o", "/dev/full").expect(3).stderr
    assert "missing/out" in tracer.cli("report", folder, "-o", "missing/out").expect(2).stderr


def test_snapshot_of_an_untraced_process(tracer):
    job = tracer.start("cat")
    assert str(job.pid) in tracer.cli("snapshot", job.pid).expect(2).stderr
    job.finish().expect(0)


def test_run_prints_the_report_once_to_stderr(tracer, build):
    result = tracer.run(build(SOURCE)).expect(0)
    assert result.stdout == "hello\n"
    assert result.stderr.count(str(LEAK)) == tracer.text(result.folder).count(str(LEAK)) > 0


def test_run_passes_on_input_output_and_status(tracer):
    result = tracer.start_under("run", "sh", "-c", "cat; echo oops >&2; exit 42").finish("a\nb\n")
    assert result.expect(42).stdout == "a\nb\n"
    assert result.stderr.startswith("oops\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_run_passes_on_signals(tracer, python, number):
    script = f"""
import os, signal
signal.signal({number:d}, lambda *_: os._exit(9))
print("ready", flush=True)
while True: signal.pause()
"""
    job = tracer.start_under("run", python, "-c", script)
    assert job.read_line() == "ready"
    job.signal(number)
    job.finish().expect(9)


def test_run_reports_a_killed_command(tracer):
    result = tracer.run("sh", "-c", "kill -9 $$")
    assert result.status in (-signal.SIGKILL, 128 + signal.SIGKILL)
    assert result.report.states() == ["killed"]


def test_run_names_a_missing_command(tracer):
    result = tracer.run("no-such-program")
    assert result.status != 0
    assert "no-such-program" in result.stderr


def test_text_shows_the_line_and_its_source(tracer, build):
    text = tracer.text(tracer.preload(build(SOURCE)).folder)
    assert str(LEAK) in text
    assert "char* text = malloc(100);" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("no_color", [None, "1"])
def test_colour_on_a_terminal(tracer, build, python, no_color):
    folder = tracer.preload(build(SOURCE)).folder
    in_terminal = [python, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    env = {"TERM": "xterm", "NO_COLOR": no_color}
    text = tracer.untraced(*in_terminal, LEAKLINE, "report", folder, env=env).stdout
    assert LEAK.file in text
    assert bool(re.search("\x1b\\[[0-9;]*m", text)) == (no_color is None)


def test_top_limits_sites_but_not_totals(tracer, python):
    folder = tracer.preload(python, "-c", "import os; os._exit(0)").folder
    everything, few = tracer.report(folder), tracer.report(folder, "--top", 3)
    sizes = sorted((s["bytes"] for s in everything.sites if s["kind"] == "heap"), reverse=True)
    assert sum(sizes) == everything.total("heap").bytes
    assert [site["bytes"] for site in few.sites if site["kind"] == "heap"] == sizes[:3]
    assert few.totals == everything.totals


def test_several_folders_and_an_output_file(tracer, build, tmp_path):
    folders = [tracer.preload(build(SOURCE)).folder for _ in range(2)]
    assert tracer.text(*folders, "--format", "json", "-o", "out.json") == ""
    written = json.loads((tmp_path / "out.json").read_text())
    assert (len(written["processes"]), written["totals"]["heap"]["bytes"]) == (2, 200)
