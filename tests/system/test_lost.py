"""`lost` against Valgrind's definitely plus indirectly lost."""

import re

import pytest

from harness import Amount, ci

SOURCE = "native/lost.c"
SCENARIOS = {
    "one_byte": (1, 1),
    "chain": (3, 224),
    "ring": (3, 224),
    "large": (2, 32 + 2**20),
    "behind_freed_block": (1, 64),
    "unmapped": (1, 128),
    "ended_thread": (1, 256),
    **dict.fromkeys(["global", "interior", "tls", "mapping", "other_stack"], (0, 0)),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
@ci
def test_valgrind_agrees_with_the_table(tracer, build, scenario):
    # At Valgrind's usual low addresses, the loader's cycle counts can pass for pointers.
    valgrind = ("valgrind", "--aspace-minaddr=0x200000000")
    summary = tracer.untraced(*valgrind, build(SOURCE), scenario).expect(0).stderr.replace(",", "")
    found = re.findall(r"(?:definitely|indirectly) lost: (\d+) bytes in (\d+) blocks", summary)
    assert len(found) == 2
    assert Amount.of({"bytes": int(b), "count": int(n)} for b, n in found) == SCENARIOS[scenario]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_lost(tracer, build, scenario):
    expected = Amount(*SCENARIOS[scenario])
    result = tracer.check(build(SOURCE), scenario).expect(1 if expected.count else 0)
    assert result.report.lost() == expected


@pytest.mark.parametrize("words", [(), ("forks_again",)])
def test_forked_child_with_pointers_in_inherited_memory(tracer, build, words):
    assert tracer.check(build("native/lost_in_child.c"), *words).expect(1).report.lost() == (1, 64)


def test_sampled_heap_is_not_scanned(tracer, build):
    assert not tracer.trace(build(SOURCE), "large", mode="sampled").findings


def test_interpreter_start_up_is_not_lost(tracer, python):
    assert not tracer.check(python, "-c", "import json, ssl, numpy").expect(0).report.findings


@pytest.mark.parametrize(
    ("shape", "rule", "lost"),
    [
        ("chain", "third_party_init", (0, 0)),
        ("ring", "third_party_init", (0, 0)),
        ("also", "third_party_init", (1, 50)),
        ("chain", "make_node", (1, 64)),
        ("ring", "make_node", (0, 0)),
    ],
)
def test_a_suppressed_block_is_a_root(tracer, build, tmp_path, shape, rule, lost):
    (tmp_path / "rules").write_text(f"leak:{rule}")
    options = ("--suppressions", "rules")
    result = tracer.check(build("native/suppressed_root.c"), shape, options=options)
    assert tracer.report(result.expect(min(lost[0], 1)).folder, *options).lost() == lost
