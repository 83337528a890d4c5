"""A segment counts once, at its creator, for as long as anything holds it."""

import ctypes

import pytest

from harness import NOTHING, PROGRAMS, line_of

pytestmark = pytest.mark.usefixtures("both_modes")

SOURCE = "calls/segments.c"
SIZE = 65536
IPC_RMID = 0

# scenario: (marker of the creating line, bytes, whether a name outlives the job)
SCENARIOS = {
    "by_name": ("create", SIZE, True),
    "by_descriptor": ("create", SIZE, False),
    "by_mapping": ("create", SIZE, False),
    "by_forked_child": ("create", SIZE, False),
    "by_receiver": ("create", SIZE, False),
    "opened_by_another": ("create", SIZE, True),
    "memfd": ("memfd", SIZE, False),
    "plain_file": ("plain_file", SIZE, True),
    "semaphore": ("semaphore", 32, True),
    "system_v_id": ("system_v", SIZE, True),
    "system_v_attached": ("system_v", SIZE, False),
}


@pytest.fixture
def play(tracer, build):
    """Runs a scenario, and later removes the System V segment whose id it printed."""
    ids = []

    def run(*arguments):
        result = tracer.preload(build(SOURCE), *arguments).expect(0)
        ids.extend(map(int, result.stdout.split()))
        return result

    yield run
    for segment in ids:
        ctypes.CDLL(None).shmctl(segment, IPC_RMID, None)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_outstanding(play, scenario):
    marker, size, named = SCENARIOS[scenario]
    report = play(scenario).report
    assert report.at(line_of(SOURCE, marker), "shm") == report.total("shm") == (1, size)
    assert any("left-behind" in finding["reasons"] for finding in report.findings) == named


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_released(play, scenario):
    report = play(scenario, "release").report
    assert report.complete
    assert report.total("shm") == NOTHING


def test_a_pulse_inside_the_creating_call_takes_nothing_from_its_line(tracer, python):
    report = tracer.trace(python, PROGRAMS / "python/semaphores.py")
    assert report.at(line_of("python/semaphores.py", "lock"), "shm") == (100, 3200)
    assert report.total("shm") == (100, 3200)


def test_unlinked_from_outside_the_job(tracer, play):
    result = play("by_name")
    (path,) = tracer.shm_files()
    (site,) = result.report.sites_at(line_of(SOURCE, "create"), "shm")
    assert site["names"] == [f"/{path.name}"]
    path.unlink()
    assert not tracer.report(result.folder).findings


def test_system_v_removal_is_explained(tracer, play):
    result = play("system_v_id")
    (advice,) = (line for line in tracer.text(result.folder).splitlines() if "ipcrm" in line)
    assert result.stdout.strip() in advice
