"""The gate passes only what it saw to the end."""

import pytest

from harness import LEAKLINE, ci

UNSEEN = "native/unseen.c"


def test_a_running_job(tracer, build):
    job = tracer.start_preloaded(build("native/stepper.c"))
    job.ask("nothing")
    assert "still running" in tracer.cli("check", job.folder).expect(3).stdout
    job.finish().expect(0)
    tracer.cli("check", job.folder).expect(0)


def test_a_process_that_ends_soon_after_the_command_is_judged(tracer, build):
    script = '(sleep 3; "$0" lose_weights) >/dev/null 2>&1 &'
    tracer.check("sh", "-c", script, build("native/gate.c")).expect(1)


def test_a_process_that_stays_needs_an_excuse(tracer, tmp_path):
    (tmp_path / "rules").write_text("untraced:^cat$\n")
    # The helper ends with the test, when its input closes.
    script = '"$0" check -o trace -- sh -c "cat <&3 >/dev/null &" 3<&0; echo $?; read -r line'
    job = tracer.start("sh", "-c", script, LEAKLINE)
    assert job.read_line() == "3"
    assert "still running" in tracer.cli("check", "trace").expect(3).stdout
    tracer.cli("check", "trace", "--suppressions", "rules").expect(0)


@pytest.mark.parametrize("call", ["system", "popen"])
def test_a_shell_that_could_not_make_its_ledger(tracer, build, call):
    assert tracer.check(build(UNSEEN), call, "traced").expect(0).report.states() == ["exited"] * 2
    result = tracer.check(build(UNSEEN), call).expect(3)
    assert result.report.processes[-1]["command"] == ["sh", "-c", "exit ***"]
    assert result.report.states() == ["exited", "untraced"]


@ci
def test_valgrind_hides_the_heap(tracer, build):
    result = tracer.check("valgrind", "-q", build("native/gate.c"), "lose_weights").expect(3)
    assert "under Valgrind" in result.stderr
    assert "==" not in result.stderr, "Valgrind has nothing to say of us"


def test_dlmopen_hides_a_heap(tracer, build):
    assert "dlmopen" in tracer.check(build(UNSEEN), "dlmopen").expect(3).stderr
