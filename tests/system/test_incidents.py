"""The six incidents that the project exists for, through the gate with no options."""

import pytest

from harness import NOTHING, PROGRAMS, ci, ci_case, line_of, lines_of, wait_until

INCIDENTS = PROGRAMS / "incidents"
KIB = 1024


def blamed(name):
    return lines_of(f"incidents/{name}", "blame")


def blames_a_descriptor(report):
    return any("fd" in finding["kinds"] for finding in report.findings)


def shared_inputs(tracer, result):
    report = result.report
    (finding,) = report.findings_at(blamed("shared_inputs.py")[0])
    assert {"growing", "left-behind"} <= set(finding["reasons"])
    assert {"shm", "mmap", "fd"} <= set(finding["kinds"])
    assert finding["keeper"]["path"][-1] == "registry"
    assert report.total("shm") == (400, 100 * KIB * KIB)
    assert len(tracer.shm_files()) == 400
    # The master's own mappings go as its interpreter shuts down.
    assert report.at(blamed("shared_inputs.py")[1], "mmap") == (800, 200 * KIB * KIB)
    for text in (f"/{tracer.shm_prefix}_*_data_*_0", "400 objects", "100 MiB", "mapped by 3"):
        assert text in result.stderr


def popen_worker(tracer, result):
    report = result.report
    (line,) = blamed("popen_worker.py")
    (worker,) = (process for process in report.processes if process["state"] == "killed")
    assert report.findings[0]["keeper"]["path"][-1] == "compiled"
    # A bytearray has one byte more than its length.
    assert report.blocks_at(line, 128 * KIB + 1) == 400
    assert all(site["processes"] == [worker["id"]] for site in report.sites_at(line, "heap"))
    assert not blames_a_descriptor(report)


def reopened_stream(tracer, result):
    (line,) = blamed("reopened_stream.c")
    assert result.report.at(line, "stream") == (400, 0)
    assert result.report.total("fd") == NOTHING
    assert not blames_a_descriptor(result.report)


def trainer_cycle(tracer, result):
    assert result.report.findings[0]["reasons"] == ["cycle"]
    assert result.report.findings[0]["cycle_path"] and "the cycle: " in result.stderr
    assert "weak reference" in result.stderr


def batch_loop(tracer, result):
    labels, batch = blamed("BatchLoop.scala")
    assert result.report.blocks_at(batch, 64 * KIB) == 1000
    assert result.report.blocks_at(labels, 16 * KIB) == 1000
    assert result.report.findings[0]["unreferenced"] and "give that a finalizer" in result.stderr


def feed_tensors(tracer, result):
    (line,) = blamed("feed_tensors.jl")
    assert result.report.blocks_at(line, 64 * KIB) == 500
    assert not result.report.findings_at(line_of("incidents/feed_tensors.jl", "activation"))
    assert result.report.findings[0]["unreferenced"] and "give that a finalizer" in result.stderr


CHECKS = {
    "shared_inputs.py": shared_inputs,
    "popen_worker.py": popen_worker,
    "reopened_stream.c": reopened_stream,
    "trainer_cycle.py": trainer_cycle,
    "BatchLoop.scala": batch_loop,
    "feed_tensors.jl": feed_tensors,
}
IN_THEIR_TIERS = [name if name.endswith((".py", ".c")) else ci_case(name) for name in CHECKS]


@pytest.fixture
def command(request, build, python, name):
    if name.endswith(".c"):
        return [build(f"incidents/{name}", "-O2")]
    if name.endswith(".scala"):
        return ["scala", "-cp", build.classes(f"incidents/{name}"), "BatchLoop"]
    if name.endswith(".jl"):
        return [*request.getfixturevalue("julia"), INCIDENTS / name]
    return [python, INCIDENTS / name]


@pytest.mark.parametrize("name", IN_THEIR_TIERS)
def test_leaky(tracer, libtensor, scale, command, name):
    for _ in range(scale(1, 10)):
        result = tracer.check(*command, "leaky", env=libtensor).expect(1)
        for line in blamed(name):
            assert result.report.findings_at(line), line
        CHECKS[name](tracer, result)
        tracer.clean_up()


@pytest.mark.parametrize("name", IN_THEIR_TIERS)
def test_fixed(tracer, libtensor, scale, command, name):
    for _ in range(scale(1, 10)):
        assert not tracer.check(*command, "fixed", env=libtensor).expect(0).report.findings


@pytest.mark.parametrize("name", ["BatchLoop.scala", "feed_tensors.jl"])
@ci
def test_lines_survive_sigkill(tracer, libtensor, command, name):
    def shows_lines(report):
        return all(report.at(line, "heap").count >= 20 for line in blamed(name))

    job = tracer.start_preloaded(*command, "leaky", 100000, env=libtensor)
    wait_until(lambda: job.has_trace() and shows_lines(job.report("--top", 50)), "the leak")
    report = job.kill().report
    assert "killed" in report.states()
    assert shows_lines(report)
