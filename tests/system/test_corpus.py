"""The verdict's errors on the stored recordings must not grow."""

import re

from harness import BUILD, ROOT

CORPUS = BUILD / "bin/corpus"
RECORDINGS = ROOT / "tests/corpus/recordings"


def test_the_docs_give_the_figures_of_the_held_out_programs(tracer):
    table = tracer.untraced(CORPUS, "replay", RECORDINGS).expect(0).stdout
    manual = (ROOT / "docs/detector.md").read_text()
    for programs in "held out", "tuned on":
        row = re.search(rf"^{programs} +as recorded +\(all\)(.*)", table, re.M)[1]
        missed, false_alarms, undecided = re.findall(r"(\d+) of +(\d+)", row)
        cells = " | ".join(" of ".join(pair) for pair in (missed, false_alarms, undecided))
        assert f"| {programs} | {cells} |" in manual


def test_the_programs_that_were_tuned_on_keep_their_verdicts(tracer):
    errors = tracer.untraced(CORPUS, "errors", RECORDINGS).expect(0).stdout.splitlines()
    exact = [line for line in errors if ".exact." in line]
    assert [line for line in exact if line.endswith("as recorded: exit 0")] == []
    # At that age the windows are too wide to tell its 2 s of work from a teardown.
    known = "jobs.healthy_load_then_train.as-is.exact.json.gz, after 100 hours: exit 1"
    assert {line for line in errors if line.endswith("exit 1")} <= {known}
