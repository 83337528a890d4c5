"""Ways in which training jobs leak, and healthy jobs that look suspicious.

cases/expected.json gives, for each leaky variant, the `kinds` of which its first finding must have
one, at the line marked @acquire, or else its first `explanation`. An empty entry is healthy.
"""

import json

import pytest

from harness import PROGRAMS, ci, ci_case, full_case, line_of

EXPECTED = json.loads((PROGRAMS / "cases" / "expected.json").read_text())
UNHEALTHY = [case for case, expected in EXPECTED.items() if expected]
NEEDS_EXACT_MODE = "slow_native"
KEEPERS = {
    "autograd_graph": "history",
    "loader_fd": "seen",
    "memmap_handles": "headers",
    "pymalloc_history": ".history",
    "worker_cache": ".decoded",
}


def needs_torch(case):
    return "torch" in (PROGRAMS / "cases" / f"{case}.py").read_text()


def in_their_tiers(cases, with_torch=ci_case):
    return [with_torch(case) if needs_torch(case) else case for case in cases]


@pytest.fixture
def command(request, python, case):
    interpreter = request.getfixturevalue("torch_python") if needs_torch(case) else python
    return [interpreter, PROGRAMS / "cases" / f"{case}.py"]


def assert_as_expected(report, case):
    expected = EXPECTED[case]
    assert report.complete
    if "kinds" in expected:
        assert report.findings
        finding = report.findings[0]
        assert line_of(f"cases/{case}.py", "acquire").matches(finding["blame"]), report
        assert set(finding["kinds"]) & set(expected["kinds"])
        assert not finding["approximate"]
        if case in KEEPERS:
            assert finding["keeper"] and finding["keeper"]["path"][-1] == KEEPERS[case], report
            assert len(report.findings) == 1, report
        return
    assert not report.findings
    if "explanation" in expected:
        assert [entry["cause"] for entry in report.explanations[:1]] == [expected["explanation"]]


@pytest.mark.parametrize("case", in_their_tiers(UNHEALTHY))
def test_leaky(tracer, scale, command, case):
    for _ in range(scale(1, 10)):
        result = tracer.check(*command, "leaky")
        assert_as_expected(tracer.report(result.folder, "--top", 1), case)
        result.expect(1 if "kinds" in EXPECTED[case] else 0)


@pytest.mark.parametrize("case", in_their_tiers(EXPECTED))
def test_fixed_or_healthy(tracer, scale, command, case):
    for _ in range(scale(1, 10)):
        result = tracer.check(*command, "fixed")
        report = tracer.report(result.folder, "--top", 1)
        result.expect(0)
        assert not report.too_short


@pytest.mark.parametrize(
    "case", in_their_tiers((case for case in EXPECTED if case != NEEDS_EXACT_MODE), full_case)
)
@ci
def test_auto_mode(tracer, scale, command, case):
    for _ in range(scale(1, 10)):
        folder = tracer.run(*command, "leaky").expect(0).folder
        assert_as_expected(tracer.report(folder, "--top", 1), case)
