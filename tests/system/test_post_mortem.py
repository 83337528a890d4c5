"""Jobs that are killed or run into a limit."""

import re
from pathlib import Path

import pytest

from harness import PROGRAMS, line_of, machine_cannot, wait_until

SOURCE = "python/rises.py"
STEP = line_of(SOURCE, "step")
MIB = 1 << 20


@pytest.fixture
def command(python):
    return lambda scenario: [python, PROGRAMS / SOURCE, scenario]


@pytest.fixture
def in_small_cgroup(tracer):
    """The words that run a command in a new cgroup of 300 MiB, inside the test's own."""
    ours = dict(
        line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines()
    )
    if "memory" in ours:
        parent, limit = "/sys/fs/cgroup/memory" + ours["memory"], "memory.limit_in_bytes"
    else:
        parent, limit = "/sys/fs/cgroup" + ours[""], "memory.max"
    group = Path(parent, tracer.shm_prefix)
    try:
        group.mkdir()
    except OSError as error:
        machine_cannot(f"make a cgroup: {error}")
    try:
        if not (group / limit).exists():
            machine_cannot("limit the memory of a cgroup")
        (group / limit).write_text(str(300 * MIB))
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group / "cgroup.procs"]
    finally:
        tracer.clean_up()
        wait_until(lambda: not (group / "cgroup.procs").read_text(), "the cgroup to empty")
        group.rmdir()


def first_lines(tracer, result):
    return "\n".join(tracer.text(result.folder).splitlines()[:8])


def largest_holder(report):
    holder = report.post_mortem["holders"][0]
    return report.sites[holder["site"]]["blame"], holder


@pytest.mark.parametrize("how", ["run", "preload"])
def test_killed_by_the_kernel(tracer, command, in_small_cgroup, how):
    words = [*in_small_cgroup, *command("until_refused")]
    result = tracer.run(*words) if how == "run" else tracer.preload(*words, mode="auto")
    opening = first_lines(tracer, result)
    assert re.search(r"killed.*out of memory.*1 OOM kill", opening.splitlines()[0])
    assert str(STEP) in opening
    report = result.report
    assert report.memory["peak"] == pytest.approx(300 * MIB, rel=0.1)
    assert report.processes[-1]["oom_kills"] == 1
    assert report.findings[0]["seconds_to_limit"] < 1


def test_killed_from_outside(tracer, command):
    result = tracer.check(*command("leak_and_die")).expect(1)
    assert "the job was killed by SIGKILL" in result.stderr.splitlines()[0]
    assert result.report.processes[0]["signal"] == 9
    blame, holder = largest_holder(result.report)
    assert STEP.matches(blame)
    assert holder["bytes"] == pytest.approx(62.5 * MIB, rel=0.01)


def test_out_of_address_space(tracer, command):
    result = tracer.run("prlimit", f"--as={400 * MIB}", *command("until_refused")).expect(1)
    assert "address space" in first_lines(tracer, result).splitlines()[0]
    report = result.report
    assert STEP.matches(largest_holder(report)[0])
    assert "address space" in report.findings[0]["limit"]
    assert report.findings[0]["seconds_to_limit"] < 1


def test_out_of_descriptors(tracer, command):
    result = tracer.run("prlimit", "--nofile=200", *command("until_out_of_descriptors")).expect(1)
    assert "descriptors" in first_lines(tracer, result).splitlines()[0]
    blame, holder = largest_holder(result.report)
    assert line_of(SOURCE, "open").matches(blame)
    assert 185 <= holder["count"] <= 197
