"""A look harms neither the job nor the command, whatever the job does or its memory holds."""

import json
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import (
    LEAKLINE,
    LIBRARY,
    PROGRAMS,
    environment,
    open_files,
    wait_until,
    with_fixed_addresses,
)
from test_keepers import KEEPERS, finding_at, have_keepers

TROUBLES = KEEPERS / "troubles.py"
HAS_KEEPER = have_keepers("troubles.py", ["leaks"])


def anonymous_kib(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.fixture
def as_nobody(tracer, python):
    """as_nobody(scenario) runs a copy of the command and the program, not as root."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for path, place in (
            (LEAKLINE, "bin"),
            (LIBRARY, "lib"),
            (TROUBLES, ""),
            (KEEPERS / "pace.py", ""),
        ):
            (folder / place).mkdir(exist_ok=True)
            shutil.copy(path, folder / place)
        user = (
            ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
            if os.geteuid() == 0
            else []
        )
        run = [folder / "bin/leakline", "run", "-o", folder / "trace", "--"]
        yield lambda scenario: tracer.start(
            *user, *run, python, folder / TROUBLES.name, scenario, trace=folder / "trace"
        )


def test_a_user_who_is_not_root(as_nobody):
    job = as_nobody("none")
    job.report_once(HAS_KEEPER)
    assert "kept by kept" in job.finish().expect(0).stderr


def test_a_refusal_takes_one_line(as_nobody):
    job = as_nobody("refuses")
    job.report_once(lambda report: report.warns_of("no keeper"))
    result = job.finish().expect(0)
    assert len(re.findall("no keeper was found in pid .* Permission denied", result.stderr)) == 1
    assert result.report.complete and len(result.report.findings) == 1


def test_shared_memory_stays_untouched(tracer, python):
    job = tracer.start_under("run", python, TROUBLES, "shared")
    pid = job.read_line()
    assert HAS_KEEPER(job.report_once(HAS_KEEPER))
    assert re.search(r"RssShmem:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1] in {
        "0",
        "4",
        "8",
    }
    job.finish().expect(0)


def test_a_job_that_forks_and_unmaps_meanwhile(tracer, python):
    job = tracer.start_under("run", python, TROUBLES, "churns")
    assert HAS_KEEPER(job.report_once(HAS_KEEPER))
    assert "kept by kept" in job.finish().expect(0).stderr


@pytest.mark.parametrize("ending", ["finish", "kill"])
def test_a_job_that_ends_during_a_look(tracer, python, ending):
    job = tracer.start_preloaded(python, TROUBLES, "none")
    job.report_once(lambda report: report.findings)
    why = tracer.start(LEAKLINE, "why", job.folder)

    def is_looking():
        return f"/proc/{job.pid}/mem" in open_files(why.pid) or why.process.poll() is not None

    wait_until(is_looking, "the look")
    assert getattr(job, ending)().status == (0 if ending == "finish" else -9)
    assert "troubles.py" in why.finish().expect(0).stdout
    assert not job.report().findings[0]["unreferenced"]


def test_a_look_pages_in_no_untouched_variables(tracer, build, python):
    source = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).main()"
    job = tracer.start_preloaded(python, "-c", source, build.library("keepers/large_data.c"))
    job.report_once(lambda report: report.findings)
    tracer.cli("why", job.folder).expect(0)
    assert list(job.folder.glob("*.keepers"))
    status = Path(f"/proc/{job.pid}/status").read_text()
    assert int(re.search(r"RssFile:\s*(\d+) kB", status)[1]) < 24 << 10
    job.finish().expect(0)


def test_a_look_pages_in_nothing(tracer, python):
    job = tracer.start_preloaded(python, KEEPERS / "shards.py")
    status = Path(f"/proc/{job.read_line()}/status")

    def kib_of_files():
        return sum(map(int, re.findall(r"Rss(?:File|Shmem):\s*(\d+)", status.read_text())))

    job.report_once(lambda report: finding_at(report, "shards.py", "leaks"))
    before = kib_of_files()
    wait_until(lambda: "kept by state" in tracer.cli("why", job.folder).stdout, "the keeper")
    # Meanwhile the job's own ledger grows by some pages.
    assert kib_of_files() - before < 512


@pytest.mark.full
def test_the_budget_on_25_million_objects(tracer, build, python):
    job = tracer.start_preloaded(python, TROUBLES, "huge", mode="auto")
    job.read_line()
    job.report_once(lambda report: any(each["blame"]["line"] > 20 for each in report.findings))
    measure = build("workloads/measure.c")
    tracer.untraced(measure, "figures", LEAKLINE, "why", job.folder).expect(0)
    job.kill()
    _, _, peak_bytes = (tracer.folder / "figures").read_text().split()
    assert int(peak_bytes) < 200e6
    looks = [json.loads(path.read_text()) for path in job.folder.glob("*.keepers")]
    assert any("keeper" in sighting for look in looks for sighting in look["sightings"])


@pytest.mark.parametrize("version", [pytest.param("3.9", marks=pytest.mark.full), "3.14"])
def test_damaged_memory(tracer, fuzzers, scale, version):
    job = tracer.start_preloaded(environment(f"python-{version}", "python"), KEEPERS / "holders.py")
    job.report_once(lambda report: report.findings)
    job.signal(signal.SIGSTOP)  # so that it does not grow for as long as the fuzzer runs
    looks = scale(5, 500)
    fuzzer = [*with_fixed_addresses(), fuzzers / "walker_fuzz", job.folder, looks]
    counts = tracer.untraced(*fuzzer, timeout=20 * looks).expect(0).stdout.split()
    assert len(counts) == looks and int(counts[0]) >= 10
    assert job.kill().report.complete


@pytest.mark.full
def test_damaged_memory_of_julia(tracer, fuzzers, julia, libtensor):
    job = tracer.start_preloaded(*julia, PROGRAMS / "heaps/jobs.jl", "const", 60, env=libtensor)
    job.report_once(lambda report: report.total("heap").bytes > 80 << 20)
    job.signal(signal.SIGSTOP)
    fuzzer = [*with_fixed_addresses(), fuzzers / "walker_fuzz", job.folder, 40]
    counts = tracer.untraced(*fuzzer, timeout=800).expect(0).stdout.split()
    assert len(counts) == 40 and int(counts[0]) >= 1
    job.kill()


def test_damaged_memory_in_a_survey(tracer, fuzzers, python, scale):
    job = tracer.start(python, KEEPERS / "holders.py")
    wait_until(lambda: anonymous_kib(job.pid) > 30_000, "the holders to fill")
    job.signal(signal.SIGSTOP)
    surveys = scale(4, 200)
    fuzzer = [*with_fixed_addresses(), fuzzers / "walker_fuzz", job.pid, surveys]
    counts = tracer.untraced(*fuzzer, timeout=45 * surveys).expect(0).stdout.split()
    assert counts == ["0"] * surveys, "nothing grows in a job that is stopped"
