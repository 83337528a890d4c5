"""`leakline check`: exit codes, JUnit, budgets, baselines and suppressions."""

import os
import signal
from xml.etree import ElementTree

import pytest

from harness import PROGRAMS, line_of

SOURCE = "native/gate.c"
WEIGHTS = line_of(SOURCE, "weights")


@pytest.fixture
def check(tracer, build):
    return lambda actions, *options: tracer.check(build(SOURCE), *actions.split(), options=options)


@pytest.fixture
def rules(tmp_path):
    def write(text):
        (tmp_path / "rules.supp").write_bytes(text.encode())
        return "--suppressions", "rules.supp"

    return write


@pytest.mark.parametrize(
    ("actions", "status"),
    [
        ("", 0),
        ("hold", 0),
        ("lose_weights", 1),
        ("leave_segment", 1),
        ("fail", 3),
        ("crash", 3),
        ("lose_weights fail", 1),
        ("leave_segment crash", 1),
    ],
)
def test_exit_code(check, actions, status):
    result = check(actions).expect(status)
    assert bool(result.report.findings) == (status == 1)


def test_a_vector_that_keeps_doubling_is_a_leak(tracer, build):
    result = tracer.check(build("native/history.cpp"), 100).expect(1)
    (finding,) = result.report.findings
    assert line_of("native/history.cpp", "append").matches(finding["blame"])


def test_a_vector_that_has_filled_is_not(tracer, build):
    assert not tracer.check(build("native/history.cpp"), 65).expect(0).report.too_short


def test_report_goes_to_stderr_for_a_command_and_stdout_for_a_folder(tracer, check):
    result = check("lose_weights")
    assert (str(WEIGHTS) in result.stderr, result.stdout) == (True, "")
    assert str(WEIGHTS) in tracer.cli("check", result.folder).expect(1).stdout


def test_short_run_says_so(tracer, check):
    result = check("hold")
    assert result.report.too_short
    assert "short" in result.stderr


def test_worst_finding_comes_first(check):
    first, second = check("lose_labels lose_weights").report.findings
    assert WEIGHTS.matches(first["blame"])
    assert line_of(SOURCE, "labels").matches(second["blame"])


def test_cannot_judge_a_missing_or_static_command(tracer, build):
    tracer.check("no-such-program").expect(3)
    assert "untraced" in tracer.check(build(SOURCE, "-static")).expect(3).report.states()


def test_cannot_judge_a_damaged_trace(tracer, check):
    folder = check("").expect(0).folder
    (folder / "other.ledger").write_text("not a ledger")
    assert "other.ledger" in tracer.cli("check", folder).expect(3).stdout


def test_untraced_child_needs_an_excuse(tracer, build, rules):
    command = ["sh", "-c", '"$0"; :', build(SOURCE, "-static")]
    excuse = rules("leak:*\n")
    tracer.check(*command, options=excuse).expect(3)
    tracer.check(*command, options=rules("leak:*\nuntraced:gate\n")).expect(0)


def test_growth(tracer, check):
    result = check("grow").expect(1)
    report = result.report
    (descriptors,) = report.findings_at(line_of(SOURCE, "growing_fd"))
    (heap,) = report.findings_at(line_of(SOURCE, "growing_heap"))
    assert not report.too_short
    assert descriptors["reasons"] == heap["reasons"] == ["growing"]
    # The program sleeps 20 ms a step, so it cannot be faster than 50 steps a second.
    assert 0 < descriptors["count_per_second"] < 55
    assert heap["bytes_per_second"] == pytest.approx(
        65536 * descriptors["count_per_second"], rel=0.3
    )
    assert descriptors["seconds_to_limit"] > 0
    assert heap["seconds_to_limit"] > 0
    assert "GROWING" in result.stderr

    tracer.cli("check", result.folder, "--min-count", 1000).expect(1)
    tracer.cli("check", result.folder, "--min-bytes", "1G").expect(1)
    tracer.cli("check", result.folder, "--min-count", 1000, "--min-bytes", "1G").expect(0)


def test_time_to_the_descriptor_limit(tracer, build):
    report = tracer.trace("prlimit", "--nofile=300", build(SOURCE), "grow", mode="auto")
    (finding,) = report.findings_at(line_of(SOURCE, "growing_fd"))
    assert finding["seconds_to_limit"] * finding["count_per_second"] == pytest.approx(97, abs=15)


def test_growth_adds_up_over_short_lived_workers(check):
    (finding,) = check("grow_through_workers").expect(1).report.findings
    assert line_of(SOURCE, "worker").matches(finding["blame"])
    assert set(finding["reasons"]) == {"growing", "left-behind"}


@pytest.mark.parametrize(
    ("actions", "failures", "errors"),
    [("", 0, 0), ("lose_weights lose_labels", 2, 0), ("fail", 0, 1)],
)
def test_junit(check, tmp_path, actions, failures, errors):
    check(actions, "--junit", "junit.xml")
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert root.findall(".//testcase")
    assert len(root.findall(".//testcase/failure")) == failures
    assert len(root.findall(".//testcase/error")) == errors
    assert (str(WEIGHTS) in "".join(root.itertext())) == bool(failures)


@pytest.mark.parametrize(
    ("limits", "status"),
    [("fd=9", 1), ("fd=10", 0), ("heap=2M", 1), ("heap=2G", 0), ("heap=2G fd=9", 1), ("shm=0", 0)],
)
def test_limit(check, limits, status):
    options = [word for limit in limits.split() for word in ("--limit", limit)]
    assert check("hold", *options).status == status


@pytest.mark.parametrize(
    ("program", "status"),
    [
        ("files = HUNDRED", 1),
        ("def main():\n  files = HUNDRED\n  time.sleep(1.2)\nmain()", 1),
        ("files = HUNDRED\ntime.sleep(0.5)\ndel files\ntime.sleep(0.7)", 0),
    ],
    ids=["short", "local", "released"],
)
def test_limit_counts_before_teardown(tracer, python, program, status):
    code = "import time\n" + program.replace("HUNDRED", "[open('/dev/null') for _ in range(100)]")
    result = tracer.check(python, "-c", code, options=["--limit", "fd=99"]).expect(status)
    assert ("fd: 100 outstanding" in result.stderr) == bool(status)
    tracer.cli("check", result.folder, "--limit", "fd=100", "--limit", "fd=1KiB").expect(0)


@pytest.mark.parametrize(
    ("seconds", "pause"),
    [(0, 0), (0.05, 0), (0, 0.04)],
    ids=["one slow step", "all slow", "a pause in the release"],
)
def test_limit_leaves_out_a_steps_temporaries(tracer, python, seconds, pause):
    code = f"""if True:
        import os, time
        for step in range(40):
            files = [open('/dev/null') for _ in range(100)]
            time.sleep(0.1 if step == 39 else {seconds})
            del files[70:]
            time.sleep({pause} if step == 39 else 0)
            del files
            time.sleep(0.04)
        os._exit(0)"""
    result = tracer.check(python, "-c", code, options=["--limit", "fd=0"]).expect(0)
    tracer.cli("check", result.folder, "--peak-limit", "fd=99").expect(1)


@pytest.mark.parametrize(
    ("words", "number", "to_the_gate", "status"),
    [
        ("fixed", signal.SIGTERM, False, 0),
        ("fixed", signal.SIGINT, False, 0),
        ("fixed reraise", signal.SIGTERM, True, 0),
        ("fixed status", signal.SIGTERM, True, 0),
        ("leaky", signal.SIGTERM, False, 1),
        ("fixed", signal.SIGKILL, False, 3),
    ],
)
def test_a_server_that_is_stopped(tracer, python, words, number, to_the_gate, status):
    job = tracer.start_under("check", python, PROGRAMS / "python/server.py", *words.split())
    pid = int(job.read_line())
    job.report_once(lambda report: report.findings if status == 1 else not report.too_short)
    os.kill(job.pid if to_the_gate else pid, number)
    assert job.wait() == status
    tracer.cli("check", job.folder).expect(status)


def test_a_baseline_excuses_one_line_at_its_amount_for_each_step(tracer, python, tmp_path):
    source = (PROGRAMS / "python/accepted_leak.py").read_text()

    def start(folder, words, *options, edit=lambda text: text):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "job.py").write_text(edit(source))
        return tracer.start_under(
            "check", python, f"{folder}/job.py", *words.split(), options=options
        )

    known = ["--baseline", start("old", "200 64").finish().expect(1).folder]
    jobs = [
        (start("longer", "400 64", *known), 0),
        (start("moved", "200 64", *known, edit=lambda text: "\n\n" + text.replace("@acc", "")), 0),
        (start("slower", "130 64", *known, edit=lambda text: text.replace("0.01", "0.03")), 0),
        (start("faster", "150 96", *known), 1),
        (start("beside", "200 64 beside", *known), 1),
        (start("into_it", "200 64 into_it", *known), 1),
        (
            start(
                "other", "200 64", *known, edit=lambda text: text.replace("outputs.a", "labels.a")
            ),
            1,
        ),
    ]
    for job, status in jobs:
        assert job.finish().expect(status).report.findings


def test_a_longer_run_may_lose_more(tracer, python):
    code = "import ctypes, sys, time\nfor _ in range(int(sys.argv[1])):\n"
    (tracer.folder / "job.py").write_text(
        code + "  ctypes.CDLL(None).malloc(65536); time.sleep(0.01)"
    )
    baseline = tracer.check(python, "job.py", 150).expect(1)
    assert baseline.report.findings[0]["reasons"] == ["growing", "lost"]
    tracer.check(python, "job.py", 300, options=["--baseline", baseline.folder]).expect(0)
    (tracer.folder / "rules").write_text("leak:python")
    tracer.cli("check", baseline.folder, "--suppressions", "rules").expect(0)


def test_a_rule_for_leak_sanitizer_hides_no_growth(tracer, python, rules):
    program = PROGRAMS / "python/accepted_leak.py"
    result = tracer.check(python, program, 150, 64, options=rules("leak:python")).expect(1)
    assert "leak:python hides only lost blocks" in result.stderr
    tracer.cli("check", result.folder, *rules("any:accepted_leak.py")).expect(0)


@pytest.mark.parametrize(
    ("actions", "status"),
    [("", 0), ("lose_weights", 0), ("lose_weights lose_labels", 1), ("lose_weights " * 10, 1)],
)
def test_baseline_survives_a_rebuild(tracer, build, tmp_path, actions, status):
    source, program = tmp_path / "gate.c", tmp_path / "gate"
    source.write_text((PROGRAMS / SOURCE).read_text())
    baseline = tracer.check(build.compile(source, program), "lose_weights").expect(1).folder
    source.write_text("\n" * 7 + "int added(void) { return 1; }\n" + source.read_text())
    build.compile(source, program)
    result = tracer.check(program, *actions.split(), options=("--baseline", baseline))
    result.expect(status)


@pytest.mark.parametrize(
    ("losses", "status"), [([1, 3], 0), ([3], 0), ([1, 3, 3], 0), ([3, 3], 1), ([4], 1)]
)
def test_baseline_of_several_ranks(tracer, build, losses, status):
    for folder, ranks in ("old", [1, 3]), ("new", losses):
        for count in ranks:
            command = ["--", build(SOURCE), *["lose_weights"] * count]
            tracer.cli("run", "--mode", "exact", "-o", folder, *command).expect(0)
    tracer.cli("check", "old", "--baseline", "old").expect(0)
    tracer.cli("check", "new", "--baseline", "old").expect(status)


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("leak:lose_weights", 0),
        ("leak:^lose_w*s$", 0),
        ("leak:weights", 0),
        ("leak:gate.c", 0),
        ("leak:main", 0),
        ("heap:lose_weights", 0),
        ("leak:^weights", 1),
        ("leak:lose_labels", 1),
        ("fd:lose_weights", 1),
    ],
)
def test_suppression(check, rules, rule, status):
    assert check("lose_weights", *rules(rule)).status == status


def test_suppression_by_name(tracer, check, rules):
    assert check("leave_segment", *rules("name:/other_*")).status == 1
    assert check("leave_segment", *rules(f"name:{tracer.shm_prefix}_*")).status == 0


def test_untidy_file_reads_like_a_clean_one(tracer, check, rules):
    options = rules("\ufeff# known\r\n\r\n  leak:lose_weights \t\r\n\r\nheap:lose_labels")
    result = check("lose_weights lose_labels", *options).expect(0)
    assert "leak:lose_weights" in result.stderr
    suppressed = tracer.report(result.folder, *options).suppressed
    assert {entry["rule"]: (entry["count"], entry["bytes"]) for entry in suppressed} == {
        "leak:lose_weights": (1, 3000),
        "heap:lose_labels": (1, 500),
    }


@pytest.mark.parametrize("line", ["lose_weights", "bananas:main", "leak:"])
def test_bad_rule_is_named_with_its_number(check, rules, line):
    assert "rules.supp:3" in check("", *rules(f"# one\nleak:two\n{line}\n")).expect(2).stderr


def test_built_in_suppression(tracer, build):
    env = {"SHM_PREFIX": f"__KMP_REGISTERED_LIB_{tracer.shm_prefix}"}
    result = tracer.check(build(SOURCE), "leave_segment", env=env).expect(0)
    assert "__KMP_REGISTERED_LIB_" in result.report.suppressed[0]["rule"]
    tracer.cli("check", result.folder, "--no-builtin-suppressions").expect(1)
