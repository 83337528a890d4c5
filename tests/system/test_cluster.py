"""Jobs of several ranks, on several hosts, of many processes, and traces that travel."""

import shutil

import pytest

from harness import LEAKLINE, LIBRARY, PROGRAMS, ci_case, environment, in_namespaces, line_of

pytestmark = pytest.mark.usefixtures("both_modes")

RANKS = PROGRAMS / "cluster" / "ranks.py"
BLAME = line_of("cluster/ranks.py", "blame")


def blamed_process(report):
    """Checks that the one finding is rank 1's line."""
    (finding,) = report.findings
    assert BLAME.matches(finding["blame"])
    assert "growing" in finding["reasons"]
    assert (finding["ranks"], finding["clean_ranks"]) == ([1], [0])
    (process,) = (p for p in report.processes if p["id"] in finding["processes"])
    assert process["rank"] == 1
    return process


@pytest.mark.full
def test_torchrun(tracer, loopback_only):
    launcher = [environment("torch", "torchrun"), "--nnodes=1", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1"]
    command = [*loopback_only, *launcher, *address, RANKS, "torch"]
    result = tracer.run(*command, env={"GLOO_SOCKET_IFNAME": "lo"}).expect(0)
    blamed_process(tracer.report(result.folder, "--top", 5))
    assert str(BLAME) in result.stderr
    assert "rank 1" in result.stderr


def test_mpirun(tracer, python, loopback_only):
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2]
    local = {"OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_btl": "self,vader"}
    local.update(OMPI_MCA_pml="ob1", OMPI_MCA_plm="isolated", OMPI_MCA_mpi_yield_when_idle=1)
    result = tracer.run(*loopback_only, *launcher, python, RANKS, "mpi", env=local).expect(0)
    blamed_process(tracer.report(result.folder, "--top", 5))
    assert "rank 1" in result.stderr


@pytest.mark.parametrize("folders", [("shared", "shared"), ("first", "second")], ids="-".join)
def test_two_hosts_with_equal_pids_and_segment_names(tracer, python, tmp_path, folders):
    jobs = []
    for rank, folder in enumerate(folders):
        host = in_namespaces(
            *("--uts", "--ipc", "--pid", "--fork", "--mount-proc"),
            *("--time", f"--monotonic={rank * 86400}", f"--boottime={rank * 86400}"),
            setup=f"hostname node{rank} && mount -t tmpfs none /dev/shm",
        )
        tracing = [f"LD_PRELOAD={LIBRARY}", f"LEAKLINE_OUT={tmp_path / folder}", "LEAKLINE_QUIET=1"]
        jobs.append(tracer.start(*host, "env", *tracing, f"RANK={rank}", python, RANKS, "alone"))
    for job in jobs:
        job.finish().expect(0)

    report = tracer.report(*sorted({tmp_path / folder for folder in folders}))
    assert report.complete
    processes = sorted((p["host"], p["pid"], p["rank"], p["parent"]) for p in report.processes)
    assert processes == [("node0", 1, 0, None), ("node1", 1, 1, None)]
    assert report.states() == ["exited", "exited"]
    assert blamed_process(report)["host"] == "node1"
    assert report.at(line_of("cluster/ranks.py", "segment"), "shm") == (2, 8192)
    assert report.seconds < 86400, "one host's clock was read against the other's"


@pytest.mark.parametrize("start", ["fork", ci_case("exec")])
def test_a_thousand_processes(tracer, build, tmp_path, start):
    source = "workloads/processes.c"
    result = tracer.preload(build(source), start, 1000).expect(0)
    report = result.report
    assert report.complete
    assert report.states().count("exited") == 1001
    assert report.at(line_of(source, "held"), "heap") == (1000, 100_000)

    figures = tmp_path / "figures"
    measure = [build("workloads/measure.c"), figures]
    text = tracer.untraced(*measure, LEAKLINE, "report", result.folder).expect(0).stdout
    assert len(text.splitlines()) < 100
    assert int(figures.read_text().split()[-1]) < 2 * 10**9, "peak resident bytes"


def test_copied_trace_reports_through_a_sysroot(tracer, build, tmp_path):
    source = "native/hundred_bytes.c"
    cluster, sysroot = tmp_path / "cluster", tmp_path / "sysroot"
    cluster.mkdir()
    program = build.compile(PROGRAMS / source, cluster / "job")
    tracer.preload(program, env={"LEAKLINE_OUT": cluster / "trace"}).expect(0)
    copy = shutil.copytree(cluster / "trace", tmp_path / "copy")
    shutil.copytree(cluster, sysroot / cluster.relative_to("/"))
    shutil.rmtree(cluster)

    line = line_of(source, "leak")
    without = tracer.report(copy)
    assert without.total("heap") == (1, 100)
    assert not without.sites_at(line, "heap")
    assert without.warns_of(str(program))
    assert tracer.report(copy, "--sysroot", sysroot).at(line, "heap") == (1, 100)
