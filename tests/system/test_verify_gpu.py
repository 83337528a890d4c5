"""All the logic of scripts/verify-gpu, over the stand-in driver. That is no proof on hardware."""

import shutil

import pytest

from harness import LEAKLINE, PROGRAMS, ROOT, environment

SCRIPT = ROOT / "scripts/verify-gpu"


@pytest.fixture
def verify(tracer, python, stand_in_driver):
    """Returns the result, and the outcome of each case."""

    def run(cases, *options, command=("--leakline", LEAKLINE), **variables):
        words = [python, SCRIPT, *command, "--jobs", PROGRAMS / "gpu/on_stand_in.py", *options]
        env = {"LD_LIBRARY_PATH": stand_in_driver.parent, **variables}
        result = tracer.untraced(*words, "--out", "out", "--only", *cases, env=env, timeout=600)
        lines = (tracer.folder / "out/summary").read_text().splitlines()
        rows = [line.split(maxsplit=1) for line in lines if line.split(" ")[0] in cases]
        return result, {name: rest.partition("  ")[0] for name, rest in rows}

    return run


def test_a_bare_machine_runs_the_first_cases_from_the_tarball(tracer, verify, dist):
    first = ["driver", "driver_leak", "driver_full"]
    result, outcomes = verify([*first, "totals"], command=dist.glob("*.tar.gz"))
    assert outcomes == {**dict.fromkeys(first, "passed"), "totals": "NOT RUN"}, result.stdout
    assert "No module named 'torch'" in result.expect(3).stdout
    leaky = tracer.folder / "out/driver_leak/1-driver_leak-leaky"
    assert "kept by kept" in (leaky / "output.log").read_text()
    assert tracer.report(leaky / "trace").findings


@pytest.mark.parametrize("case", ["loader", "graphs", "profiler", "cost", "nccl", "jax", "cupy"])
def test_a_case_passes(tracer, verify, build, toolkit, stand_in_driver, case):
    pool = build.library("gpu/pool.c", f"-I{toolkit}/include", stand_in_driver)
    pools = tracer.folder / "site-packages"
    for path in "jax_plugins/xla_cuda13/xla_cuda_plugin.so", "cupy/cuda/memory.cpython-312.so":
        (pools / path).parent.mkdir(parents=True)
        shutil.copy(pool, pools / path)
    verify([case], STAND_IN_POOLS=pools)[0].expect(0)


def test_the_cases_of_pytorch(verify, mock_runtime):
    # Segments that can be shared need NVML, for which nothing stands in.
    variables = {"LD_PRELOAD": mock_runtime, "TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC": 0}
    python = ["--python", environment("jobs", "python"), "--case-seconds", 300]
    verify(["expandable"], *python, OMP_NUM_THREADS=1, **variables)[0].expect(0)


@pytest.mark.full
def test_a_slow_start_does_not_hide_the_leak(verify):
    verify(["driver_leak"], "--case-seconds", 170, STAND_IN_START=20)[0].expect(0)


def test_a_case_that_hangs_or_misses_its_target_fails_alone(verify):
    cases = ["driver_leak", "driver_full", "cost"]
    result, outcomes = verify(cases, "--case-seconds", 5, STAND_IN_START=999, STAND_IN_COST=1.1)
    assert outcomes == {"driver_leak": "FAILED", "driver_full": "passed", "cost": "FAILED"}
    assert "did not end in its time" in result.expect(1).stdout and "1.100x" in result.stdout


def test_cases_that_get_no_time_are_not_run(verify):
    result, outcomes = verify(["driver_leak", "cost"], "--seconds", 1, STAND_IN_START=999)
    assert result.status == 3 and set(outcomes.values()) == {"NOT RUN"}
