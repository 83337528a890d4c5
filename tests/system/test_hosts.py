"""A job on several hosts, each of which reduces its ledgers to a summary."""

import json
import shutil

import pytest

from harness import LEAKLINE, PROGRAMS, ROOT, Line, environment, in_namespaces, line_of, wait_until

RANKS = PROGRAMS / "cluster/ranks.py"
BLAME = line_of(RANKS, "blame")
STORED = ROOT / "tests/fixtures/summary-1"


def on_host(name):
    namespaces = ("--uts", "--pid", "--fork", "--kill-child", "--mount-proc")
    return in_namespaces(*namespaces, setup=f"hostname {name} && mount -t tmpfs none /dev/shm")


def start_rank(tracer, host, rank, size, *command):
    words = [*on_host(host), LEAKLINE, "run", "-o", "shared", "--", *command]
    return tracer.start(*words, env={"RANK": rank, "WORLD_SIZE": size})


def only_summaries(tracer, *hosts):
    folder = tracer.folder / "-".join(("summaries", *hosts))
    folder.mkdir()
    for host in hosts:
        shutil.copy(tracer.folder / f"shared/{host}.summary", folder)
    return folder


def test_summaries_give_the_finding_of_the_ledgers(tracer, python):
    ranks = [start_rank(tracer, f"node{n}", n, 2, python, RANKS, "alone") for n in range(2)]
    for rank in ranks:
        rank.finish().expect(0)
    whole, merged = tracer.report("shared"), tracer.report(only_summaries(tracer, "node0", "node1"))
    assert whole.complete and merged.complete
    (expected,), (finding,) = whole.findings, merged.findings
    assert BLAME.matches(finding["blame"]) and finding["keeper"]["path"][-1] == "metrics"
    assert (finding["hosts"], finding["ranks"], finding["clean_ranks"]) == (["node1"], [1], [0])
    for field in "grown", "bytes_per_second", "bytes_per_step", "seconds_to_limit", "evidence":
        assert finding[field] == expected[field], field
    assert merged.total("heap") == whole.total("heap")
    assert merged.memory["peak"] == pytest.approx(whole.memory["peak"], rel=0.05)

    # Other options are applied to the ledgers, where there are any.
    tracer.cli("check", "shared").expect(1)
    tracer.cli("check", "shared", "--min-bytes", "1G").expect(0)
    alone = tracer.cli("check", only_summaries(tracer, "node0")).expect(3)
    assert "there is no trace from rank 1 of 2" in alone.stdout


def test_the_last_rank_of_a_host_summarizes_for_all(tracer):
    ranks = [start_rank(tracer, f"node{n // 3}", n, 6, "sleep", n % 3 / 10) for n in range(6)]
    for rank in ranks:
        rank.finish().expect(0)
    folder = only_summaries(tracer, "node0", "node1")
    tracer.cli("check", folder).expect(0)
    assert sorted(process["rank"] for process in tracer.report(folder).processes) == [*range(6)]


def test_a_failed_rank_is_named_with_its_host(tracer):
    start_rank(tracer, "node0", 0, 2, "true").finish().expect(0)
    start_rank(tracer, "node1", 1, 2, "false").finish().expect(1)
    assert "exited 1 (on node1)" in tracer.cli("check", "shared").expect(3).stdout


def test_a_host_that_is_killed_leaves_its_last_summary(tracer, python):
    start_rank(tracer, "node0", 0, 2, "true").finish().expect(0)
    job = start_rank(tracer, "node1", 1, 2, python, PROGRAMS / "alerts/ranks.py")
    summary = tracer.folder / "shared/node1.summary"
    wait_until(lambda: summary.exists() and '"findings"' in summary.read_text(), "a finding")
    job.kill()
    result = tracer.cli("check", only_summaries(tracer, "node0", "node1")).expect(1)
    assert str(line_of("alerts/ranks.py", "sample")) in result.stdout
    assert "the host node1 has not finished" in result.stdout
    excused = tracer.cli("check", "shared", "--fail-on", "lost").expect(3)
    assert "the host node1 has not finished" in excused.stdout


def test_absent_ranks_are_told_under_the_bare_preload_and_not_to_one_rank(tracer):
    variables = {"OMPI_COMM_WORLD_RANK": 2, "OMPI_COMM_WORLD_SIZE": 5}
    trace = tracer.preload("true", env=variables).folder
    assert "no trace from ranks 0-1, 3-4 of 5" in tracer.cli("check", trace).expect(3).stdout
    tracer.cli("check", trace, "--only", "true").expect(0)
    tracer.check("true", env=variables).expect(0)


def test_a_program_that_only_plays_a_rank_has_no_absent_ones(tracer, python):
    code = "import os; os.environ.update(RANK='0', WORLD_SIZE='4'); os.system('/bin/true')"
    tracer.cli("check", tracer.preload(python, "-c", code).folder).expect(0)


def test_an_absent_node_of_slurms_is_named(tracer):
    step = {"SLURM_STEP_NODELIST": "gpu[08-10]", "SLURMD_NODENAME": "gpu09"}
    result = tracer.cli("check", tracer.run("true", env=step).folder).expect(3)
    assert "no trace from 2 nodes of Slurm's step: gpu08, gpu10" in result.stdout
    all_ranks = {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1}
    tracer.cli("check", tracer.run("true", env={**step, **all_ranks}).folder).expect(0)


def test_stored_summaries_open_whole(tracer):
    """Two hosts ran cluster/ranks.py, and the second kept 128 KiB in each of 300 steps."""
    report = tracer.report(STORED)
    assert report.complete
    assert [(p["host"], p["rank"]) for p in report.processes] == [("node0", 0), ("node1", 1)]
    (finding,) = report.findings
    assert Line("ranks.py", 47).matches(finding["blame"])
    assert finding["keeper"]["path"][-1] == "metrics"
    assert finding["bytes_per_step"] == pytest.approx(128 * 1024, rel=0.05)
    assert "bytearray(128 * 1024)" in tracer.cli("check", STORED).expect(1).stdout
    tracer.cli("check", STORED, "--baseline", STORED).expect(0)
    for form in "html", "markdown", "folded":
        assert "ranks.py" in tracer.text(STORED, "--format", form)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "it is truncated or damaged"),
        (lambda text: "", "it is truncated or damaged"),
        (lambda text: text.replace('"version":1', '"version":2'), "upgrade leakline"),
        (lambda text: text.replace('"stack":[', '"stack":[99999,'), "it is damaged"),
    ],
    ids=["cut", "empty", "newer", "bad-index"],
)
def test_a_summary_that_cannot_be_read_names_its_host(tracer, damage, cause):
    folder = shutil.copytree(STORED, tracer.folder / "copy")
    summary = folder / "node1.summary"
    summary.write_text(damage(summary.read_text()))
    result = tracer.cli("check", folder).expect(3)
    assert "the host node1 is missing" in result.stdout and cause in result.stdout


def test_a_thousand_hosts_give_one_finding(tracer):
    folder = tracer.folder / "many"
    folder.mkdir()
    summary = json.loads((STORED / "node1.summary").read_text())
    report = summary["assessment"]["report"]
    (one,) = report["findings"]
    for rank in range(1000):
        report["processes"][0].update(host=f"node{rank}", rank=rank)
        one["leaking_ranks"] = [rank]
        summary["assessment"]["standing"]["attendance"] = {"launched": [[1000, [rank]]]}
        (folder / f"node{rank}.summary").write_text(json.dumps(summary))
    (finding,) = tracer.report(folder).findings
    assert finding["ranks"] == [*range(1000)]
    assert len(finding["processes"]) + finding["unlisted_processes"] == 1000
    assert finding["bytes_per_second"] == pytest.approx(1000 * one["bytes_per_second"])
    assert finding["seconds_to_limit"] == one["seconds_to_limit"]

    terminal = ["script", "-qec", f"{LEAKLINE} check {folder} --baseline {STORED}", "/dev/null"]
    shown = tracer.untraced(*terminal, env={"TERM": "xterm"}).expect(0).stdout
    assert "reading host 1 of 1,000" in shown and " in 1,000 processes" in shown


@pytest.mark.full
def test_torchrun_on_two_nodes(tracer, loopback_only):
    launch = [environment("torch", "torchrun"), "--nnodes=2", "--nproc-per-node=1"]
    launch += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1"]
    both = 'for n in 0 1; do unshare --uts sh -c "hostname node$n; $* --node-rank=$n $JOB" & done'
    words = [*loopback_only, "sh", "-c", both + "; wait", "sh", LEAKLINE, "run", "-o", "shared"]
    variables = {"GLOO_SOCKET_IFNAME": "lo", "JOB": f"{RANKS} torch"}
    tracer.untraced(*words, "--", *launch, env=variables).expect(0)
    report = tracer.report(only_summaries(tracer, "node0", "node1"))
    (finding,) = report.findings
    assert report.complete and BLAME.matches(finding["blame"])
    assert (finding["hosts"], finding["ranks"], finding["clean_ranks"]) == (["node1"], [1], [0])
    alone = tracer.cli("check", only_summaries(tracer, "node0")).expect(3)
    assert "no trace from rank 1 of 2" in alone.stdout
