"""What each released format version wrote still opens, whole.

The job in fixtures/v1 made a memfd at line 6 of its job.py. Then it took 60 steps, each of which
kept 64 KiB at line 4 and a descriptor at line 5, with a snapshot after the 20th. Last, a forked
worker took one more step and was killed.
"""

import shutil

import pytest

from harness import ROOT, Line

BLOCK, DESCRIPTOR, SEGMENT = (Line("job.py", number) for number in (4, 5, 6))


@pytest.fixture
def trace(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/v1", tmp_path / "v1")


def test_trace(tracer, trace):
    report = tracer.report(trace)
    assert report.complete
    assert [(p["host"], p["state"]) for p in report.processes] == [
        ("node1", "exited"),
        ("node1", "killed"),
    ]
    assert report.at(BLOCK, "heap").bytes >= 61 * 65536
    assert report.blocks_at(BLOCK, 65536) == 61
    assert report.at(DESCRIPTOR, "fd").count == 61
    assert report.at(SEGMENT, "shm") == report.total("shm") == (1, 8192)
    assert sorted(finding["blame"]["line"] for finding in report.findings) == [4, 5]


def test_snapshot(tracer, trace):
    assert tracer.report(trace, "--at", 1).at(DESCRIPTOR, "fd").count == 20
    assert tracer.report(trace, "--since", 1).at(DESCRIPTOR, "fd").count == 41


def test_baseline_and_suppressions(tracer, trace):
    tracer.cli("check", trace).expect(1)
    tracer.cli("check", trace, "--baseline", trace).expect(0)
    tracer.cli("check", trace, "--suppressions", trace / "suppressions.txt").expect(0)
