"""The tutorial's commands run, and print what it shows."""

import os
import re

from harness import LEAKLINE, ROOT

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", TUTORIAL, re.M | re.S)


def shape_of(line):
    """Without what differs from run to run, which is all numbers but those of lines."""
    return re.sub(r"(?<![:\d])\d[\d.,]*", "N", re.sub(r"  [▁-█].*", "", line))


def test_the_tutorial_leads_from_a_leak_to_a_passing_gate(tracer, python):
    env = {
        "PATH": f"{LEAKLINE.parent}:{python.parent}:{os.environ['PATH']}",
        "TMPDIR": tracer.folder,
    }
    script = "\n".join(['cd "$0"', "exec 2>&1", *blocks("sh")])
    printed = tracer.untraced("bash", "-e", "-c", script, ROOT, env=env).expect(0).stdout
    shown = [line for block in blocks("text") for line in block.splitlines()]
    assert len(shown) > 10
    assert {shape_of(line) for line in shown} <= {shape_of(line) for line in printed.splitlines()}
