"""Which rises are findings, which are only explained, and how the gate can be told otherwise."""

import re

import pytest

from harness import PROGRAMS, line_of, wait_until

SOURCE = "python/rises.py"
STEP = line_of(SOURCE, "step")
KIB, MIB = 1 << 10, 1 << 20


@pytest.fixture
def check(tracer, python):
    return lambda scenario: tracer.check(python, PROGRAMS / SOURCE, scenario)


@pytest.fixture
def check_with_library(tracer, python):
    """As `check`, with layers.py taken for a library."""

    def run(scenario):
        job = [python, PROGRAMS / SOURCE, scenario]
        return tracer.start_under("check", *job, options=["--not-own", "layers.py"]).finish()

    return run


def first_explanation(result, marker):
    assert not result.report.findings
    assert "no leaks found" not in result.stderr
    explanation = result.report.explanations[0]
    assert line_of(SOURCE, marker).matches(explanation["blame"])
    return explanation


@pytest.mark.parametrize("scenario", ["steady", "slowing", "pausing"])
def test_a_line_is_judged_by_its_own_clock(check, scenario):
    result = check(scenario).expect(1)
    (finding,) = result.report.findings
    assert STEP.matches(finding["blame"])
    assert finding["bytes_per_step"] == pytest.approx(256 * KIB, rel=0.05)
    assert "KiB a step" in result.stderr


@pytest.mark.parametrize(
    ("scenario", "kib"),
    [("last_layer", 256), ("every_layer", 1048), ("one_step_in_four", 64), ("changing_stack", 256)],
)
def test_a_step_is_one_run_of_the_users_line(check_with_library, scenario, kib):
    (finding,) = check_with_library(scenario).expect(1).report.findings
    assert finding["bytes_per_step"] == pytest.approx(kib * KIB, rel=0.05)


def test_what_sets_a_loop_up_is_no_step(check_with_library):
    result = check_with_library("set_up_with_descriptors")
    assert result.expect(1).report.findings[0]["count_per_step"] == pytest.approx(1, rel=0.05)


def test_small_parts_wait_in_the_librarys_cycle_too(check_with_library):
    result = check_with_library("library_cycle_of_small_parts")
    assert result.expect(0).stderr.count("library-cycle:") == 2


def test_the_rate_is_the_same_since_a_snapshot(tracer, python):
    job = tracer.start_under("run", python, PROGRAMS / SOURCE, "until_told")
    job.read_line()
    wait_until(lambda: job.report().findings, "a finding")
    tracer.cli("snapshot", job.folder).expect(0)
    then = job.report().seconds
    wait_until(lambda: job.report().seconds > then + 1.5, "more growth")
    job.kill()
    whole, since = (job.report(*words).findings[0] for words in ((), ("--since", 1)))
    assert since["bytes_per_second"] == pytest.approx(whole["bytes_per_second"], rel=0.1)


def test_a_line_that_levels_off_is_explained(tracer, check):
    result = check("fills_a_queue").expect(0)
    explanation = first_explanation(result, "step")
    assert explanation["cause"] == "stopped-growing"
    assert explanation["evidence"] == ["it levelled off while its loop went on"]
    assert explanation["bytes"] == pytest.approx(150 * 256 * KIB, rel=0.1)
    assert "memory rose" in result.stderr.splitlines()[0]

    largest = next(site for site in result.report.sites if site["kind"] == "heap")
    assert STEP.matches(largest["blame"]), "sites are ranked by what they held before teardown"

    tracer.cli("check", result.folder, "--fail-on", "growing,stopped-growing").expect(1)
    tracer.cli("check", result.folder, "--fail-on", "spike").expect(0)


def test_growth_in_one_of_two_unknown_phases_is_undecided_until_it_is_settled(tracer, check):
    result = check("first_phase_only").expect(3)
    explanation = first_explanation(result, "step")
    assert explanation["cause"] == "undecided" and explanation["to_decide"]
    assert explanation["bytes"] == pytest.approx(150 * 256 * KIB, rel=0.1)
    assert "may be a leak" in result.stderr.splitlines()[0]

    rule = re.search(r"growing:\S+", result.stderr)[0]
    (tracer.folder / "rules.supp").write_text(rule)
    tracer.cli("check", result.folder, "--suppressions", "rules.supp").expect(0)
    tracer.cli("check", result.folder, "--baseline", result.folder).expect(0)
    tracer.cli("check", result.folder, "--fail-on", "lost").expect(0)
    tracer.cli("check", result.folder, "--fail-on", "growing,undecided").expect(1)


def test_much_growth_in_a_moment_does_not_pass(check):
    result = check("in_a_moment")
    assert result.status in (1, 3), result.stderr
    assert STEP.matches((result.report.findings or result.report.explanations)[0]["blame"])


def test_a_leak_in_each_generation_of_workers_is_one_finding(check):
    (finding,) = check("leaky_workers").expect(1).report.findings
    assert STEP.matches(finding["blame"]) and len(finding["processes"]) >= 3
    assert finding["bytes_per_step"] == pytest.approx(MIB, rel=0.1)
    assert finding["grown"]["bytes"] < 45 * MIB, "what one worker kept has ended with it"


@pytest.mark.parametrize("how", ["check", "run"])
def test_small_blocks_that_pin_holes_are_judged_by_what_they_cost(tracer, build, how):
    report = getattr(tracer, how)(build("native/pins_holes.c")).report
    (finding,) = report.findings
    assert line_of("native/pins_holes.c", "node").matches(finding["blame"])
    assert finding["grown"]["bytes"] < MIB
    assert finding["pinned_bytes"] == pytest.approx(report.memory["peak"], rel=0.35)
    assert finding["resident_bytes_per_second"] > 100 * finding["bytes_per_second"]
    assert not report.explanations


def test_a_spike_and_the_state_at_the_peak(tracer, check):
    result = check("one_large_step").expect(0)
    assert first_explanation(result, "batch")["cause"] == "spike"
    at_peak = tracer.report(result.folder, "--at", "peak")
    assert at_peak.at(line_of(SOURCE, "batch"), "heap").bytes == pytest.approx(200 * MIB, rel=0.02)

    for limit, status in ("memory=150M", 1), ("memory=300M", 0), ("heap=199M", 1), ("heap=250M", 0):
        tracer.cli("check", result.folder, "--peak-limit", limit).expect(status)
    tracer.cli("check", result.folder, "--limit", "heap=199M").expect(0)


def test_workers_that_come_and_go_do_not_add_up(check):
    report = check("short_workers").expect(0).report
    assert report.most["fd"]["count"] < 45
    assert report.memory["peak"] < 60 * MIB


def test_a_killed_workers_own_leak_is_found(check):
    report = check("killed_worker").expect(1).report
    (finding,) = report.findings
    assert STEP.matches(finding["blame"])
    assert report.processes[finding["processes"][0]]["signal"] == 9
    assert report.memory["end"] < report.memory["peak"] - 40 * MIB


def test_a_cycle_of_the_users_fails(check):
    (finding,) = check("own_cycle").expect(1).report.findings
    assert finding["reasons"] == ["cycle"]
    assert line_of(SOURCE, "sample").matches(finding["blame"])


def test_a_cycle_of_a_librarys_does_not(check):
    explanation = first_explanation(check("library_cycle").expect(0), "mock")
    assert explanation["cause"] == "library-cycle"
    assert explanation["library"].endswith("mock.py")


@pytest.mark.parametrize("scenario", ["classes_of_ctypes", "classes_with_large_parts"])
def test_a_class_is_a_cycle_of_the_library_that_defines_it(check_with_library, scenario):
    result = check_with_library(scenario)
    assert "library-cycle:" in result.expect(0).stderr


@pytest.mark.parametrize(
    "scenario", ["own_classes", "own_abstract_classes", "own_dicts_around_a_librarys_blocks"]
)
def test_the_users_cycle_fails_though_it_has_no_code(check_with_library, scenario):
    result = check_with_library(scenario)
    (finding,) = result.expect(1).report.findings
    assert finding["reasons"] == ["cycle"]


def test_the_gates_controls(tracer, check, tmp_path):
    folder = check("steady").expect(1).folder

    def gate(*options, rules=""):
        (tmp_path / "rules.supp").write_text(rules)
        return tracer.cli("check", folder, "--suppressions", "rules.supp", *options)

    assert "--fail-on" in gate("--fail-on", "lost,cycle").expect(0).stdout
    gate("--fail-on", "lost", "--fail-on", "growing").expect(1)
    assert "within 1" in gate("--horizon", "1s").expect(0).stdout
    gate("--horizon", "365d").expect(1)

    gate(rules="growing:step").expect(0)
    gate(rules="lost:step").expect(1)
    gate(rules=f"growing:{STEP}").expect(0)
    missed = gate(rules=f"leak:{STEP}0").expect(1)
    assert f"leak:{STEP}0" in missed.stdout, "a rule that matched nothing gets a warning"


@pytest.mark.parametrize(
    "option",
    [
        "--fail-on=growth",
        "--horizon=soon",
        "--horizon=-1h",
        "--horizon=24",
        "--peak-limit=fd=1k",
        "--limit=thread=1k",
        "--peak-limit=ram=1G",
        "--peak-limit=memory",
    ],
)
def test_a_bad_control_is_named_before_the_job_runs(tracer, option):
    result = tracer.check("echo", "ran", options=[option]).expect(2)
    assert option.partition("=")[0] in result.stderr
    assert result.stdout == ""
