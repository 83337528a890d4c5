"""Leaky and healthy jobs on the wheels that users install.

jobs/expected.json, which is model-labelled, says what the `leaky` variant of each must give:

- with an `explanation`, or a name that starts with `healthy_`: no finding, and exit 0 or `status`.
  The first explanation has that cause, at a line that contains one of the `acquired` texts.
- otherwise a finding, at a line with one of the `acquired` texts or in each of the `functions`.
  It is the only one, unless `findings` says otherwise. The path of its keeper has the text of
  `keeper`, and the line that fills it that of `grown_at`.

A `status` list has each exit status that is right. Under 3, an `undecided` explanation stands for
the finding. Every `fixed` variant passes. A job marked `takes_length` has no variants, and its
argument multiplies its length.
"""

import json
import linecache
import os
import tempfile
import time

import pytest

from harness import PROGRAMS, ci, environment, full_case

pytestmark = ci

JOBS = PROGRAMS / "jobs"
EXPECTED = json.loads((JOBS / "expected.json").read_text())
OF_ANY_LENGTH = [job for job, expected in EXPECTED.items() if expected.get("takes_length")]
WITH_VARIANTS = [job for job in EXPECTED if job not in OF_ANY_LENGTH]
WITH_A_FIX = [
    job for job in WITH_VARIANTS if "argv" in (JOBS / job).read_text() or ".py" not in job
]
HINTS = {
    "append_loss.py": "autograd-graph",
    "metric_state.py": "autograd-graph",
    "cam_hooks.py": "forward-hook",
    "exception_slowing.py": "traceback",
    "forward_hooks.py": "forward-hook",
    "kept_exception.py": "traceback",
    "lightning_outputs.py": "dataloader-batches",
    "mpl_figures.py": "open-figure",
    "sweep_atexit.py": "exit-callback",
    "total_loss.py": "autograd-graph",
}

SLOW_TO_START = {"compile_train.py"}

# These take the longest.
ONLY_IN_FULL = {
    *("healthy_sklearn.py", "notebook_out_cache.py", "HeapManagers.java", "polars_frames.py"),
    *("StatsListeners.java", "CodecPool.java", "variable_registry.jl"),
    *("healthy_ort_arena.py", "train_then_test.py", "cam_hooks.py"),
    *("compile_train.py", "hf_trainer.py", "notebook.py", "optuna_xgb.py", "sb3_ppo.py"),
    *("serve.py", "append_loss.py", "metric_state.py", "joblib_tmpfs.py", "sweep_atexit.py"),
    *("pool_per_epoch.py", "thread_arenas.py", "late_onset.py", "behind_ballast.py"),
    *("healthy_cache_while_training.py", "healthy_shuffle_buffer.py", "total_loss.py"),
    *("epoch_workers.py", "healthy_load_then_train.py", "bound_too_high.py"),
    *("forward_hooks.py", "jax_params_kept.py", "lightning_outputs.py", "mpl_figures.py"),
    *("healthy_loader_epochs.py", "healthy_dask.py", "healthy_hf_trainer.py", "healthy_jax.py"),
    *("healthy_keras.py", "healthy_lightning.py", "healthy_rl.py"),
}


def in_their_tiers(jobs):
    return [full_case(job) if job in ONLY_IN_FULL else job for job in jobs]


@pytest.fixture
def command(build, job):
    if job.endswith(".cpp"):
        return [build(f"jobs/{job}", "-O2")]
    if job.endswith(".java"):
        return ["java", "-Xmx400m", "-Xmn16m", "-cp", build.classes(f"jobs/{job}"), job[:-5]]
    if job.endswith(".jl"):
        return [environment("julia", "julia"), "--startup-file=no", JOBS / job]
    return [environment("jobs", "python"), JOBS / job]


@pytest.fixture
def env():
    # The test's own folder is too deep for the names of sockets.
    with tempfile.TemporaryDirectory() as folder:
        path = f"{environment('jobs', 'python').parent}:{os.environ['PATH']}"
        yield {"OMP_NUM_THREADS": 1, "TMPDIR": folder, "PATH": path}


def leaks(job):
    return "explanation" not in EXPECTED[job] and not job.startswith("healthy_")


def statuses_of(job):
    status = EXPECTED[job].get("status", int(leaks(job)))
    return status if isinstance(status, list) else [status]


def is_undecided(report, job):
    return 3 in statuses_of(job) and [e["cause"] for e in report.explanations[:1]] == ["undecided"]


def source_of(frame):
    # The JVM gives only the name of a file.
    return linecache.getline(str(JOBS / frame["file"]), frame["line"])


def assert_as_expected(tracer, folder, job):
    report, expected = tracer.report(folder, "--top", 1), EXPECTED[job]
    assert report.complete
    assert bool(report.findings) == leaks(job) or is_undecided(report, job), report
    if "explanation" in expected:
        assert [each["cause"] for each in report.explanations[:1]] == [expected["explanation"]]
    if "acquired" in expected:
        source = source_of((report.findings or report.explanations)[0]["blame"])
        assert any(text in source for text in expected["acquired"]), report
    if "kind" in expected:
        assert report.findings[0]["kinds"][0] == expected["kind"]
    functions = {finding["blame"]["function"] for finding in report.findings if finding["blame"]}
    assert functions >= set(expected.get("functions", [])), report
    return report


def assert_keeper_as_expected(report, job):
    expected = EXPECTED[job]
    if is_undecided(report, job):
        return
    count = expected.get("findings", int(leaks(job)))
    assert len(report.findings) == count, report
    if "keeper" not in expected:
        return
    keeper = report.findings[0]["keeper"]
    if expected["keeper"] is None:
        assert keeper is None
        return
    assert keeper and expected["keeper"] in " ".join(keeper["path"][1:]), report
    if "grown_at" in expected:
        assert expected["grown_at"] in source_of(keeper["grown_at"])


@pytest.mark.parametrize("job", in_their_tiers(WITH_VARIANTS))
def test_leaky(tracer, scale, command, env, job):
    for _ in range(scale(1, 5)):
        result = tracer.check(*command, "leaky", env=env)
        report = assert_as_expected(tracer, result.folder, job)
        assert_keeper_as_expected(report, job)
        assert [each["hint"] for each in report.findings[:1]] in ([], [HINTS.get(job)])
        assert result.status in statuses_of(job), result.stderr
    if job == "lightning_outputs.py":
        assert len(tracer.text(result.folder).splitlines()) <= 40
        assert len(tracer.text(result.folder, "-v").splitlines()) <= 1000


@pytest.mark.parametrize("job", in_their_tiers(WITH_A_FIX))
def test_fixed(tracer, scale, command, env, job):
    for _ in range(scale(1, 5)):
        tracer.check(*command, "fixed", env=env).expect(0)


@pytest.mark.parametrize("job", in_their_tiers(OF_ANY_LENGTH))
def test_healthy(tracer, scale, command, env, job):
    for length in scale([1], [1] * 10 + [10]):
        job = tracer.start_under("check", *command, length, env=env)
        job.finish(timeout=180 * length).expect(0)


@pytest.mark.full
@pytest.mark.parametrize("how", ["run", "preload"])
@pytest.mark.parametrize("job", WITH_VARIANTS + OF_ANY_LENGTH)
def test_auto_mode(tracer, command, env, job, how):
    if (job, how) == ("healthy_bounded_buffer.py", "preload"):
        pytest.skip("only a look shows its bound")
    words = [*command, 1 if job in OF_ANY_LENGTH else "leaky"]
    result = (
        tracer.run(*words, env=env)
        if how == "run"
        else tracer.preload(*words, mode="auto", env=env)
    )
    report = assert_as_expected(tracer, result.folder, job)
    # Only the search for lost blocks, which is exact mode's, makes one finding of that job's two.
    if how == "run" and job != "closure_cycle.cpp":
        assert_keeper_as_expected(report, job)


@pytest.mark.full
@pytest.mark.parametrize(
    "job", [job for job in EXPECTED if "grown_at" in EXPECTED[job] and ".jl" not in job]
)
def test_why_without_a_trace(tracer, command, env, job):
    running = tracer.start(*command, "leaky", env=env)
    time.sleep(1)
    # Some of these load data or compile for long before they leak, and most end before this does.
    answer = tracer.cli(
        "why", running.pid, "--for", 40 if job in SLOW_TO_START else 6, "--format", "json"
    )
    keeper = json.loads(answer.expect(0).stdout)["growth"][0]["keeper"]
    assert keeper and EXPECTED[job]["keeper"] in " ".join(keeper["path"]), answer.stdout
