"""Systems that refuse calls or tell us less: a container's filter, gVisor, and no /proc."""

import os

import pytest

from harness import LEAKLINE, LIBRARY, PROGRAMS, ci, in_namespaces, line_of, machine_cannot

JOB = PROGRAMS / "cluster/threaded_leak.py"


def assert_finds_both(result, report):
    assert result.stdout.split() == [str(number) for number in range(3, 103)]
    findings = {finding["blame"]["line"]: finding for finding in report.findings}
    assert set(findings) == {line_of(JOB, mark).number for mark in ("block", "file")}
    assert report.at(line_of(JOB, "file"), "fd").count == 100
    assert report.memory["peak"] > 100 << 20
    assert report.complete
    assert "history" in findings[line_of(JOB, "block").number]["keeper"]["path"][-1]


@pytest.mark.parametrize(("subcommand", "status"), [("run", 0), ("check", 1)])
def test_a_containers_filter(tracer, build, python, subcommand, status):
    words = [build("native/refuse_calls.c"), LEAKLINE, subcommand, "-o", "trace", "--", python, JOB]
    result = tracer.untraced(*words).expect(status)
    assert_finds_both(result, tracer.report("trace"))


@pytest.mark.parametrize(("subcommand", "status"), [("run", 0), ("check", 1)])
@ci
def test_gvisor(tracer, python, subcommand, status):
    if os.geteuid() != 0:
        machine_cannot("start runsc, which takes root")
    sandbox = ["runsc", f"--root={tracer.folder}/runsc", "--network=none", "--ignore-cgroups"]
    sandbox += ["do", "--force-overlay=false"]
    result = tracer.untraced(*sandbox, LEAKLINE, subcommand, "-o", "trace", "--", python, JOB)
    report = tracer.report("trace")
    assert_finds_both(result.expect(status), report)
    assert report.warns_of("only the sum of resident memory")
    assert report.memory["rise"]["pools"] is None


def test_without_proc_the_program_runs_untraced(tracer):
    hidden = in_namespaces("--mount", setup="mount -t tmpfs none /proc")
    result = tracer.untraced(*hidden, "env", f"LD_PRELOAD={LIBRARY}", "echo", "ran").expect(0)
    assert result.stdout == "ran\n"
    assert result.stderr == "leakline: /proc is not mounted; the program runs untraced\n"
