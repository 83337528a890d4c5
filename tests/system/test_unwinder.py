"""The fast walker against plain libunwind, on every malloc of real programs."""

import re

from harness import BUILD, PROGRAMS

PRELOAD = {"LD_PRELOAD": BUILD / "lib" / "libcompare_unwinders.so"}


def assert_same_stacks(tracer, *command, at_least):
    output = tracer.untraced(*command, env=PRELOAD).expect(0).stderr
    results = re.findall(r"compared (\d+) stacks, (\d+) frames, (\d+) differing", output)
    stacks, frames, differing = (sum(int(result[i]) for result in results) for i in range(3))
    assert stacks >= at_least
    assert frames > 5 * stacks
    assert differing == 0


def test_churn(tracer, build):
    assert_same_stacks(tracer, build("workloads/churn.c"), 100_000, 2, at_least=200_000)


def test_perl(tracer):
    assert_same_stacks(tracer, "perl", PROGRAMS / "workloads/records.pl", 1, at_least=100_000)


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
    assert_same_stacks(tracer, torch_python, PROGRAMS / "workloads/train.py", 5, at_least=500_000)
