"""The kind `file`: what a job leaves under its temporary directory, held against the disk."""

import shutil

import pytest

from harness import PROGRAMS, line_of

JOB = "files/job.py"


@pytest.fixture
def tmpdir(tracer):
    folder = tracer.folder / "tmp"
    folder.mkdir()
    return folder


@pytest.mark.parametrize("scenario", ["files", "folders", "from_libc"])
def test_a_line_that_leaves_them_is_a_finding(tracer, python, tmpdir, scenario):
    result = tracer.check(python, PROGRAMS / JOB, scenario, env={"TMPDIR": f"{tmpdir}/"}).expect(1)
    (finding,) = result.report.findings
    assert finding["kinds"] == ["file"] and line_of(JOB, scenario).matches(finding["blame"])
    assert finding["count_per_step"] == pytest.approx(1, rel=0.05)
    on_disk = sum(path.stat().st_blocks * 512 for path in tmpdir.rglob("*"))
    assert result.report.total("file") == (100, on_disk)
    assert len(list(tmpdir.iterdir())) == 100
    seconds = shutil.disk_usage(tmpdir).free / finding["bytes_per_second"]
    assert finding["limit"] == "disk full"
    assert finding["seconds_to_limit"] == pytest.approx(seconds, rel=0.5)
    # The verdict is in the trace, and stands after the files have been cleared away.
    shutil.rmtree(tmpdir)
    tracer.cli("check", result.folder).expect(1)
    (tracer.folder / "rules").write_text(f"file:{tmpdir}/*\n")
    tracer.cli("check", result.folder, "--suppressions", "rules").expect(0)


@pytest.mark.parametrize(
    "scenario",
    [
        *("removed", "saved_atomically", "chosen_names", "one_output_folder", "bounded_cache"),
        *("removed_by_a_helper", "removed_after_the_worker", "removed_with_their_parent"),
    ],
)
def test_these_are_no_finding(tracer, python, tmpdir, scenario):
    tracer.check(python, PROGRAMS / JOB, scenario, env={"TMPDIR": tmpdir}).expect(0)


def test_javas_three_ways(tracer, java, build, tmpdir):
    classes = build.classes("files/Spool.java")
    job = [java, f"-Djava.io.tmpdir={tmpdir}", "-cp", classes, "Spool"]
    findings = tracer.check(*job, env={"TMPDIR": tmpdir}).expect(1).report.findings
    assert sorted((*f["kinds"], f["blame"]["line"]) for f in findings) == [
        ("file", line_of("files/Spool.java", marker).number) for marker in ("old", "new", "folder")
    ]


def test_julias_mktemp(tracer, julia, tmpdir):
    script = tracer.folder / "spool.jl"
    script.write_text("for _ in 1:100\n  close(mktemp(cleanup=false)[2])\n  sleep(0.02)\nend\n")
    (finding,) = tracer.check(*julia, script, env={"TMPDIR": tmpdir}).expect(1).report.findings
    assert finding["kinds"] == ["file"] and finding["blame"]["file"] == str(script)
