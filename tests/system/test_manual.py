"""The man page and the bash completion keep up with --help."""

import os
import re

import pytest

from harness import KINDS, LEAKLINE, ROOT

SUBCOMMANDS = ["run", "report", "snapshot", "check", "diff", "top", "why", "watch"]
COMPLETE = """
source "$0"
COMP_WORDS=(leakline "$@") COMP_CWORD=$#
_leakline
printf '%s\\n' "${COMPREPLY[@]}"
"""


def completions(tracer, *words):
    env = {"PATH": f"{LEAKLINE.parent}:{os.environ['PATH']}"}
    script = ROOT / "scripts" / "leakline.bash"
    result = tracer.untraced("bash", "-c", COMPLETE, script, *words, env=env)
    assert result.expect(0).stderr == ""
    return set(result.stdout.splitlines()) - {""}


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_every_option_is_described_and_completed(tracer, subcommand):
    usage = tracer.cli(subcommand, "--help").expect(0).stdout
    options = set(re.findall(r"^ +(?:-\w,)?(--[a-z-]+)", usage, re.M))
    manual = (ROOT / "docs" / "leakline.1").read_text().replace(r"\-", "-")
    assert options <= set(re.findall(r"--[a-z-]+", manual))
    assert completions(tracer, subcommand, "-") - {"--"} == options


def test_values_folders_and_commands_are_completed(tracer):
    (tracer.folder / "my trace").mkdir()
    (tracer.folder / "my file").touch()
    assert completions(tracer, "") == {*SUBCOMMANDS, "--help", "--version", "--library"}
    assert completions(tracer, "report", "--format", "h") == {"html"}
    assert completions(tracer, "run", "--mode", "=", "e") == {"exact"}
    assert completions(tracer, "report", "--kind", "") == set(KINDS)
    assert completions(tracer, "report", "--top", "") == set()
    assert completions(tracer, "report", "my") == {"my trace"}
    assert completions(tracer, "check", "--junit", "my") == {"my trace", "my file"}
    assert "bash" in completions(tracer, "run", "--", "bas")
    assert completions(tracer, "run", "--", "bash", "--") == set()
