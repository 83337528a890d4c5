"""The fast walker and its guesses against plain libunwind, on every malloc of real programs."""

import re
from collections import Counter

import pytest

from harness import BUILD, PROGRAMS

PRELOAD = {"LD_PRELOAD": BUILD / "lib" / "libcompare_unwinders.so"}
PATHS = "native/paths.c"


def assert_same_stacks(tracer, *command, at_least, recognised=0.0):
    output = tracer.untraced(*command, env=PRELOAD).expect(0).stderr
    results = re.findall(r"(\d+) stacks, (\d+) frames, (\d+) recognised, (\d+) differing", output)
    stacks, frames, guessed, differing = (sum(map(int, column)) for column in zip(*results))
    assert stacks >= at_least
    assert frames > 5 * stacks
    assert guessed >= recognised * stacks
    assert differing == 0


def test_churn(tracer, build):
    assert_same_stacks(
        tracer, build("workloads/churn.c"), 100_000, 2, at_least=200_000, recognised=0.8
    )


@pytest.mark.parametrize(("order", "share"), [("cycle", 0.5), ("random", 0.02)])
def test_lookalike_stacks(tracer, build, order, share):
    assert_same_stacks(tracer, build(PATHS, "-O2"), order, 1000, at_least=256_000, recognised=share)


@pytest.mark.parametrize("order", ["cycle", "random", "threads"])
def test_lookalike_stacks_keep_their_own_blocks(tracer, build, order):
    rounds = 400
    blocks = Counter()
    for site in tracer.trace(build(PATHS, "-O2"), order, rounds).sites:
        names = [frame["function"] or "" for frame in reversed(site["stack"])]
        digits = "".join(name[-1] for name in names if name.startswith("step_"))
        if digits:
            assert len(digits) == 4
            assert site["bytes"] == site["count"] * (100 + int(digits, 4))
            blocks[int(digits, 4)] += site["count"]
    assert blocks == dict.fromkeys(range(256), rounds)


def test_perl(tracer):
    assert_same_stacks(
        tracer, "perl", PROGRAMS / "workloads/records.pl", 1, at_least=100_000, recognised=0.8
    )


def test_compiler(tracer, tmp_path):
    (tmp_path / "unit.cpp").write_text(
        "#include <map>\nint f() { return std::map<int, int>()[1]; }\n"
    )
    assert_same_stacks(tracer, "g++", "-O2", "-c", "unit.cpp", at_least=50_000)


def test_python(tracer, python):
    assert_same_stacks(
        tracer, python, "-c", "import numpy; numpy.linalg.svd(numpy.eye(50))", at_least=10_000
    )


def test_pytorch(tracer, torch_python):
    assert_same_stacks(
        tracer, torch_python, PROGRAMS / "workloads/train.py", 5, at_least=500_000, recognised=0.2
    )
