"""What each released format version wrote still opens, whole.

The job in each fixture made a memfd at line 6 of its job.py. Then it took 60 steps, each of which
kept 64 KiB at line 4 and a descriptor at line 5, with a snapshot after the 20th. Last, a forked
worker took one more step and was killed.

In v2 that job is itself a forked child. Its parent first ran /bin/true 300 times, and the ledgers
of the 256 that were listed are left out. findings-2 has that job's baseline in the second version
of that file.
"""

import json
import re
import shutil
import struct

import pytest

from harness import ROOT, Line

BLOCK, DESCRIPTOR, SEGMENT = (Line("job.py", number) for number in (4, 5, 6))
STATES = {"v1": ["exited", "killed"], "v2": ["exited", "exited", "killed"]}
# The job's pulses, as the release that wrote them showed them: how many, the first and the last.
RESIDENT = {
    "v1": (18, [0.067, 9990144], [1.929, 17358848]),
    "v2": (30, [0.669, 11665408], [3.051, 15757312]),
}
LINE, USED_OFFSET = 64, 204


@pytest.fixture(params=STATES)
def trace(request, tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures" / request.param, tmp_path / request.param)


def test_trace(tracer, trace):
    report = tracer.report(trace)
    assert report.complete
    assert [process["state"] for process in report.processes] == STATES[trace.name]
    assert {process["host"] for process in report.processes} == {"node1"}
    assert report.at(BLOCK, "heap").bytes >= 61 * 65536
    assert report.blocks_at(BLOCK, 65536) == 61
    assert report.at(DESCRIPTOR, "fd").count == 61
    assert report.at(SEGMENT, "shm") == report.total("shm") == (1, 8192)
    assert sorted(finding["blame"]["line"] for finding in report.findings) == [4, 5]
    folded = [(each["command"], each["count"]) for each in report.folded]
    assert folded == ([] if trace.name == "v1" else [(["/bin/true"], 44)])


def test_resident_curve(tracer, trace):
    page = tracer.text(trace, "--format", "html")
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])
    curve = data["processes"]["items"][-2]["resident"]
    assert (len(curve), curve[0], curve[-1]) == RESIDENT[trace.name]


def test_snapshot(tracer, trace):
    assert tracer.report(trace, "--at", 1).at(DESCRIPTOR, "fd").count == 20
    # The child that opened one more has ended since.
    assert tracer.report(trace, "--since", 1).at(DESCRIPTOR, "fd").count == 40


def test_baseline_and_suppressions(tracer, trace):
    tracer.cli("check", trace).expect(1)
    tracer.cli("check", trace, "--baseline", trace).expect(0)
    tracer.cli("check", trace, "--baseline", ROOT / "tests/fixtures/findings-2").expect(0)
    # The changelog's upgrade step for a rule that was meant for growth.
    rules, upgraded = trace / "suppressions.txt", tracer.folder / "upgraded.txt"
    upgraded.write_text(rules.read_text().replace("leak:", "any:"))
    tracer.cli("check", trace, "--suppressions", upgraded).expect(0)
    result = tracer.cli("check", trace, "--suppressions", rules)
    assert "by fd:/dev/null" in result.stdout
    assert result.status == 0 or "any:step would hide" in result.stdout


@pytest.mark.parametrize("trace", ["v2"], indirect=True)
def test_records_of_a_later_release_are_skipped(tracer, trace):
    views = [(), ("--at", 1)]
    before = [tracer.report(trace, *view).json for view in views]
    new_type, new_role = struct.pack("<HBBH", 2, 200, 0, 1), struct.pack("<HBBH", 2, 8, 200, 1)
    unknown = b"".join(head.ljust(2 * LINE, b"\xee") for head in (new_type, new_role))
    for path in trace.glob("*.ledger"):
        ledger = bytearray(path.read_bytes())
        (used,) = struct.unpack_from("<I", ledger, USED_OFFSET)
        ledger[used * LINE :] = unknown
        struct.pack_into("<II", ledger, USED_OFFSET, used + 4, used + 4)
        path.write_bytes(ledger)
    for path in trace.glob("snapshot-1/*.snapshot"):
        path.write_bytes(path.read_bytes()[:40] + unknown + path.read_bytes()[40:])
    assert [tracer.report(trace, *view).json for view in views] == before
