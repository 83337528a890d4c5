"""A kind from a library that is loaded late takes one row and one folder, and shows everywhere."""

import gzip
import json
from xml.etree import ElementTree

from harness import PROGRAMS, line_of

LEAK = line_of("widgets/job.py", "leak")
LINKED = line_of("widgets/client.c", "linked")


def test_trial_kind(tracer, build, python, tmp_path, trial_leakline):
    leakline = trial_leakline
    widget = build.library("widgets/widget.c")
    client = build.library("widgets/client.c", str(widget))

    def run(*words, status=0, env=None):
        result = tracer.untraced(leakline, *words, env=env).expect(status)
        return result.stdout + result.stderr

    job = ["--", python, PROGRAMS / "widgets/job.py", widget, client]
    text = run("check", "-o", "trace", "--junit", "junit.xml", *job, status=1)
    assert "widgets/s" in text
    assert "widget  102 widgets, 6.3 MiB" in text
    assert "out of memory in" in text
    assert str(LEAK) in text

    report = json.loads(run("report", "trace", "--format", "json"))
    assert report["complete"]
    assert report["totals"]["widget"] == {"count": 102, "bytes": 100 * 65536 + 2 * 3000}
    (finding,) = report["findings"]
    assert finding["kinds"] == ["widget"]
    assert LEAK.matches(finding["blame"])
    linked = [s for s in report["sites"] if s["kind"] == "widget" and LINKED.matches(s["blame"])]
    assert sum(site["count"] for site in linked) == 2

    assert '"name":"widget"' in run("report", "trace", "--format", "html")
    assert f"({LEAK})" in run("report", "trace", "--format", "folded", "--kind", "widget")
    run("report", "trace", "--format", "pprof", "-o", "profile")
    assert b"widget_bytes" in gzip.decompress((tmp_path / "profile").read_bytes())
    (case,) = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert case.get("name").startswith("widget leak at job.py")
    assert "widget" in run("--list-kinds").split()
    in_terminal = [python, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    screen = tracer.start(*in_terminal, leakline, "top", "trace").finish("q\n").stdout
    assert "0 widgets" in screen, "a job that has ended holds nothing"

    (tmp_path / "rules").write_text("widget:job.py")
    run("check", "trace", "--suppressions", "rules")
    run("check", "trace", "--baseline", "trace", "--limit", "widget=7M")
    run("check", "trace", "--baseline", "trace", "--limit", "widget=101", status=1)
    run("snapshot", "trace")
    assert "102 widgets" in run("report", "trace", "--at", 1)

    suite = [python, "-m", "pytest", "-p", "no:cacheprovider", PROGRAMS / "widgets/suite.py"]
    text = run(
        "check", "-o", "tests", "--pytest", "--", *suite, status=1, env={"LIBWIDGET": widget}
    )
    assert "2 passed" in text and "FAILED with 1 leak" in text
    assert "grew by 1 widget" in text

    # The ordinary build reads the rest of such a trace, and does not pass what it cannot show.
    assert "kind of resource" in tracer.cli("check", "trace").expect(3).stdout
    assert tracer.report("trace").total("heap").count == report["totals"]["heap"]["count"]
