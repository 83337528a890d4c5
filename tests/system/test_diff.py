"""`leakline diff`: did my fix work, and what did this upgrade do?"""

import json

import pytest

KIB, MIB = 1 << 10, 1 << 20
SOURCE = """{above}import time
kept = []
def prepare():
    return b"t" * {table}
def {function}():
    kept.append(b"x" * {size})
table = prepare()
for _ in range(150):
    {function}()
    time.sleep(0.01)
"""


@pytest.fixture
def trace(tracer, python):
    """Traces an edit of one program, so that the source of the earlier traces is gone."""

    def run(size, table=MIB, above="", function="step", name="train.py"):
        program = tracer.folder / name
        program.write_text(SOURCE.format(size=size, table=table, above=above, function=function))
        return tracer.check(python, program).folder

    return run


def changes(tracer, old, new):
    return json.loads(tracer.cli("diff", old, new, "--format", "json").expect(0).stdout)


def test_a_leak_is_followed_through_edits(tracer, trace):
    leaky = trace(256 * KIB)
    halved = trace(128 * KIB, above="# The lines have moved.\n")
    fixed = trace(1, table=20 * MIB)

    (leak,) = changes(tracer, leaky, halved)["leaks"]
    assert (leak["change"], leak["function"], leak["reason"]) == ("better", "step", "growing")
    assert (leak["old"]["line"], leak["new"]["line"]) == (6, 7)
    assert leak["old"]["per_step"] == pytest.approx(256 * KIB, rel=0.05)
    assert leak["new"]["per_step"] == pytest.approx(128 * KIB, rel=0.05)
    for old, new, change in [
        (halved, leaky, "worse"),
        (leaky, leaky, "same"),
        (fixed, leaky, "new"),
    ]:
        assert [each["change"] for each in changes(tracer, old, new)["leaks"]] == [change]

    held = {each["function"]: each for each in changes(tracer, leaky, fixed)["holdings"]}
    assert held["prepare"]["new"]["bytes"] == pytest.approx(20 * MIB, rel=0.01)
    text = tracer.cli("diff", leaky, fixed).expect(0).stdout
    assert text.startswith("leakline: leaking lines: 1 gone\n")
    assert "gone, growing: train.py:6 in step:  +25" in text and "KiB a step -> none" in text


def test_names_stay_text_in_markdown(tracer, trace):
    folder = trace(256 * KIB, name="a|`b`<i>@you.py")
    table = tracer.cli("diff", folder, folder, "--format", "markdown").expect(0).stdout
    assert r"| `` a\|`b`<i>@you.py:6 in step `` |" in table


def test_a_run_that_failed_is_no_proof_of_a_fix(tracer, trace):
    leaky, crashed = trace(256 * KIB), trace("no_such_name")
    assert (
        "warning: in the new run, the command failed" in tracer.cli("diff", leaky, crashed).stdout
    )
    assert changes(tracer, leaky, crashed)["new"]["doubts"]


def test_a_folder_that_is_no_trace_is_named(tracer):
    result = tracer.cli("diff", "nowhere", "nowhere")
    assert result.status in (2, 3) and "nowhere" in result.stderr and not result.stdout
