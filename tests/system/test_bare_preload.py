"""The library on its own: its settings and what it prints."""

import shutil

import pytest

from harness import LIBRARY, line_of

SOURCE = "native/hundred_bytes.c"
LEAK = line_of(SOURCE, "leak")
LOUD = {"LEAKLINE_QUIET": None}


def test_no_settings(tracer, build, tmp_path):
    result = tracer.untraced(build(SOURCE), env={"LD_PRELOAD": LIBRARY}).expect(0)
    assert result.stdout == "hello\n"
    assert str(LEAK) in result.stderr
    (folder,) = tmp_path.glob("leakline-*")
    report = tracer.report(folder)
    (site,) = report.sites
    assert site["exact"]
    assert report.at(LEAK, "heap") == report.total("heap") == (1, 100)


@pytest.mark.parametrize("out", [None, "relative/leakline-out"])
def test_job_shares_one_folder_after_chdir(tracer, build, tmp_path, out):
    (tmp_path / "relative").mkdir()
    env = {"LD_PRELOAD": LIBRARY, "LEAKLINE_OUT": out}
    tracer.untraced("sh", "-c", 'mkdir sub; cd sub; "$0"; :', build(SOURCE), env=env).expect(0)
    (folder,) = tmp_path.rglob("leakline-*")
    assert "sub" not in folder.parts
    assert tracer.report(folder).at(LEAK, "heap") == (1, 100)


def test_nothing_is_overwritten(tracer, build):
    folder = tracer.preload(build(SOURCE)).folder
    before = {path: path.read_bytes() for path in folder.glob("*.ledger")}
    report = tracer.trace(build(SOURCE), env={"LEAKLINE_OUT": folder})
    assert report.at(LEAK, "heap") == (2, 200)
    assert before
    assert all(path.read_bytes() == content for path, content in before.items())


def test_quiet(tracer, build):
    assert tracer.preload(build(SOURCE)).expect(0).stderr == ""


def test_report_although_an_exit_handler_closes_stderr(tracer):
    assert "heap" in tracer.preload("ls", env=LOUD).expect(0).stderr


def test_only_the_first_process_prints(tracer, build, tmp_path):
    result = tracer.preload("bash", "-c", '"$0" 2>child.txt; :', build(SOURCE), env=LOUD)
    assert "in 2 processes" in result.expect(0).stderr
    assert (tmp_path / "child.txt").read_text() == ""


def test_totals_without_the_command(tracer, build, tmp_path):
    alone = shutil.copy(LIBRARY, tmp_path)
    result = tracer.preload(build(SOURCE), env={**LOUD, "LD_PRELOAD": alone}).expect(0)
    for text in ("heap", "100", str(result.folder)):
        assert text in result.stderr


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("LEAKLINE_MODE", "fast"),
        *(("LEAKLINE_SAMPLE", value) for value in ("lots", "0", "-5", "12Q", "9" * 30)),
        *(("LEAKLINE_SIGNAL", value) for value in ("USR3", "KILL", "999", "RTMIN+99")),
    ],
)
def test_bad_value_gets_one_line_and_the_default(tracer, build, variable, value):
    result = tracer.preload(build(SOURCE), mode=None, env={**LOUD, variable: value}).expect(0)
    assert result.stdout == "hello\n"
    assert sum(variable in line for line in result.stderr.splitlines()) == 1
    assert result.report.total("heap") == (1, 100)
