"""Jobs on a real Ray cluster of three nodes, in a network that has only loopback."""

import pytest

from harness import BUILD, LEAKLINE, PROGRAMS, ci, environment, in_namespaces, line_of

pytestmark = ci

JOBS = PROGRAMS / "cluster/ray_jobs.py"


@pytest.fixture
def on_ray(tracer):
    """Runs `leakline WORDS... -- python ray_jobs.py JOB TWIN` on the first node."""
    python = environment("jobs", "python")
    alone = in_namespaces(
        *("--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
        setup="ip link set lo up",
    )

    def run(job, twin, *words, **variables):
        trace = tracer.new_trace()
        driver = [LEAKLINE, *(words or ("check", "--ray")), "-o", trace, "--", python, JOBS]
        cluster = [*alone, python, PROGRAMS / "cluster/ray_cluster.py"]
        job = tracer.start(*cluster, *driver, job, twin, env=variables, trace=trace)
        return job.finish(timeout=400)

    return run


def the_finding(result, marker, keeper):
    (finding,) = result.report.findings
    assert line_of(JOBS, marker).matches(finding["blame"])
    assert keeper in finding["keeper"]["path"][-1]
    return finding


def test_a_leaking_actor_is_named_with_its_node(on_ray, tracer):
    result = on_ray("actor", "leaky", SECONDS_OF_WORK=6).expect(1)
    finding = the_finding(result, "actor", "history")
    assert (finding["hosts"], finding["ray"]) == (["node1"], ["ray::Scorer"])
    assert finding["grown"]["bytes"] == pytest.approx(300 * 256 * 1024, rel=0.1)
    assert "on node1 (ray::Scorer)" in result.stderr
    assert result.report.complete
    assert [path.name[:5] for path in result.folder.glob("*.ledger")] == ["node0"]

    tracer.cli("check", result.folder, "--baseline", result.folder).expect(0)
    refusal = tracer.cli("check", result.folder, "--min-bytes", "1G").expect(2).stderr
    assert "was judged on its host with other options" in refusal
    next(result.folder.glob("node1-*.node")).unlink()
    assert "node1 has lost its summary" in tracer.cli("check", result.folder).expect(3).stdout


@pytest.mark.full
def test_a_leaking_task_is_named_with_its_node(on_ray):
    finding = the_finding(on_ray("task", "leaky").expect(1), "task", "seen")
    assert (finding["hosts"], finding["ray"]) == (["node2"], ["ray::embed"])


@pytest.mark.full
def test_ray_train_with_a_leak_in_one_rank(on_ray):
    result = on_ray("train", "leaky", RAY_DEDUP_LOGS=0).expect(1)
    finding = the_finding(result, "train", "outputs")
    assert (finding["ranks"], finding["clean_ranks"]) == ([1], [0, 2])
    assert f"rank 1 ran on {finding['hosts'][0]}" in result.stdout
    assert finding["bytes_per_step"] == pytest.approx(256 * 1024, rel=0.05)


@pytest.mark.full
@pytest.mark.parametrize("job", ["actor", "task", "train", "tune"])
def test_healthy_jobs_pass(on_ray, job):
    result = on_ray(job, "fixed").expect(0)
    assert {"node1", "node2"} & {process["host"] for process in result.report.processes}
    assert "leakline_ray" not in result.stderr


@pytest.mark.full
@pytest.mark.parametrize(("twin", "status"), [("fixed", 3), ("leaky", 1)])
def test_a_node_that_is_killed_never_passes(on_ray, twin, status):
    result = on_ray("lose_node", twin, SECONDS_OF_WORK=1 if twin == "fixed" else 8).expect(status)
    assert "Ray's node node2 " in result.stderr and not result.report.complete


def test_a_driver_whose_workers_were_not_traced_does_not_pass(on_ray, tracer):
    result = on_ray("actor", "fixed", "check", SECONDS_OF_WORK=0).expect(3)
    assert "its workers were not traced" in result.stderr and "check --ray" in result.stderr
    rules = tracer.folder / "rules"
    rules.write_text("untraced:ray::\n")
    tracer.cli("check", result.folder, "--suppressions", rules).expect(0)


@pytest.mark.full
def test_a_driver_that_imports_the_package_itself_and_connects_twice(on_ray):
    the_finding(on_ray("twice", "leaky").expect(1), "actor", "history")


@pytest.mark.full
def test_importing_ray_is_no_doubt(tracer):
    tracer.check(environment("jobs", "python"), "-c", "import ray").expect(0)


@pytest.mark.full
def test_a_node_without_leakline_is_named(on_ray):
    result = on_ray("actor", "fixed", SECONDS_OF_WORK=1, HIDE_ON_NODE2=BUILD / "lib").expect(3)
    assert "Ray's node node2 has no " in result.stderr and "node node1" not in result.stderr


@pytest.mark.full
def test_an_actor_that_drops_the_library_is_named(on_ray):
    assert "ran ray::Scorer" in on_ray("own_preload", "leaky").expect(3).stderr


@pytest.mark.full
def test_the_nodes_judge_with_the_drivers_suppressions(on_ray, tracer):
    rules = tracer.folder / "rules"
    rules.write_text(f"growing:{line_of(JOBS, 'actor')}\n")
    result = on_ray("actor", "leaky", "check", "--ray", "--suppressions", rules).expect(0)
    assert "matched nothing" not in result.stderr


@pytest.mark.full
def test_run_warns_of_a_worker_while_the_job_runs(on_ray, tracer):
    words = ["run", "--ray", "--on-leak", "cat >finding"]
    result = on_ray("actor", "leaky", *words, SECONDS_OF_WORK=30).expect(0)
    assert "(ray::Scorer on node1) after" in result.stderr
    assert '"hosts":["node1"]' in (tracer.folder / "finding").read_text()


@pytest.mark.full
@pytest.mark.parametrize("words", [("check",), ("check", "--ray")], ids=" ".join)
@pytest.mark.parametrize(("twin", "status"), [("leaky", 1), ("fixed", 0)])
def test_a_job_that_starts_its_own_cluster(on_ray, words, twin, status):
    result = on_ray("actor", twin, *words, OWN_CLUSTER=1).expect(status)
    if twin == "leaky":
        assert the_finding(result, "actor", "history")["ray"] == ["ray::Scorer"]
