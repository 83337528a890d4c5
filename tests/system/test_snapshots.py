"""Snapshots by signal and by command, and reports on a job that is still running."""

import signal

import pytest

from harness import NOTHING, line_of, wait_until

pytestmark = pytest.mark.usefixtures("both_modes")

SOURCE = "native/stepper.c"
BLOCK, OPEN, CHILD = (line_of(SOURCE, marker) for marker in ("block", "open", "child"))


def order(job, orders):
    for word in orders.split():
        job.ask(word)


def by_signal(tracer, job, number=signal.SIGUSR1):
    before = len(job.report().snapshots)
    job.signal(number)
    wait_until(lambda: len(job.report().snapshots) > before, "a snapshot")


def by_folder(tracer, job):
    tracer.cli("snapshot", job.folder).expect(0)


def by_pid(tracer, job):
    tracer.cli("snapshot", job.pid).expect(0)


@pytest.mark.parametrize("snapshot", [by_signal, by_folder, by_pid])
def test_at_and_since(tracer, build, snapshot):
    job = tracer.start_preloaded(build(SOURCE))
    order(job, "block block open")
    snapshot(tracer, job)
    order(job, "block block block")
    snapshot(tracer, job)
    order(job, "free open open")
    report = job.kill().report

    first, second = report.snapshots
    assert (first["number"], second["number"]) == (1, 2)
    assert 0 <= first["seconds"] <= second["seconds"]
    assert report.complete
    assert report.states() == ["killed"]
    for options, blocks, descriptors in [
        ((), 4, 3),
        (("--at", 1), 2, 1),
        (("--at", 2), 5, 1),
        (("--since", 1), 2, 2),
        (("--since", 2), -1, 2),
        (("--since", 1, "--at", 2), 3, 0),
    ]:
        view = job.report(*options)
        assert view.at(BLOCK, "heap") == (blocks, 1000 * blocks), options
        assert view.at(OPEN, "fd").count == descriptors, options


def test_running_job(tracer, build):
    job = tracer.start_preloaded(build(SOURCE))
    order(job, "block")
    assert job.report().states() == ["running"]
    assert job.report().at(BLOCK, "heap") == (1, 1000)
    order(job, "free")
    assert job.report().at(BLOCK, "heap") == NOTHING
    assert job.finish().expect(0).report.states() == ["exited"]


def test_signal_prints_totals_and_the_next_command(tracer, build):
    job = tracer.start_preloaded(build(SOURCE), env={"LEAKLINE_QUIET": None})
    order(job, "block open")
    by_signal(tracer, job)
    order(job, "block")
    printed = job.kill().stderr
    for text in ("heap", "fd", "leakline report", job.folder.name):
        assert text in printed


def test_signal_snapshots_one_process_and_the_command_all(tracer, build):
    job = tracer.start_preloaded(build(SOURCE))
    order(job, "fork block")
    by_signal(tracer, job)
    by_folder(tracer, job)
    assert job.report("--at", 1).at(CHILD, "heap") == NOTHING
    assert job.report("--at", 2).at(CHILD, "heap") == (1, 7000)


def test_signal_to_run_snapshots_the_whole_job(tracer, build):
    job = tracer.start_under("run", build(SOURCE))
    order(job, "fork block")
    by_signal(tracer, job)
    order(job, "block")
    assert len(job.finish().expect(0).report.snapshots) == 1
    assert job.report("--at", 1).total("heap") == (2, 8000)


@pytest.mark.parametrize(
    ("name", "number"),
    [("USR2", signal.SIGUSR2), ("SIGUSR2", 12), ("RTMIN+5", signal.SIGRTMIN + 5), ("10", 10)],
)
def test_chosen_signal(tracer, build, name, number):
    job = tracer.start_preloaded(build(SOURCE), env={"LEAKLINE_SIGNAL": name})
    order(job, "block")
    by_signal(tracer, job, number)
    assert len(job.finish().expect(0).report.snapshots) == 1


@pytest.mark.parametrize("name", ["none", "USR2"])
def test_other_signals_still_kill(tracer, build, name):
    job = tracer.start_preloaded(build(SOURCE), env={"LEAKLINE_SIGNAL": name})
    order(job, "block")
    job.signal(signal.SIGUSR1)
    assert not job.finish().expect(-signal.SIGUSR1).report.snapshots


@pytest.mark.parametrize("option", ["--at", "--since"])
def test_missing_snapshot(tracer, build, option):
    folder = tracer.preload(build(SOURCE)).folder
    assert "snapshot" in tracer.cli("report", folder, option, 3).expect(2).stderr


def test_network_folder_gets_copies(tracer, build, tmp_path):
    local = tmp_path / "local"
    local.mkdir()
    job = tracer.start_preloaded(build(SOURCE), env={"LEAKLINE_LOCAL": local})
    order(job, "block")
    with open(f"/proc/{job.pid}/maps") as maps:
        mapped = maps.read()
    assert str(local) in mapped
    assert str(job.folder) not in mapped

    job.signal(signal.SIGUSR1)
    order(job, "nothing block")
    assert job.finish().expect(0).report.at(BLOCK, "heap") == (2, 2000)
    assert job.report("--at", 1).at(BLOCK, "heap") == (1, 1000)
    assert not list(local.rglob("*.ledger"))
