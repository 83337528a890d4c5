"""PyTorch's real CUDA allocator and autograd engine, from PyPI, over a mock of the runtime."""

import json

import pytest

from harness import LEAKLINE, PROGRAMS, environment, full_case, line_of

MIB = 1 << 20
TRAINER = PROGRAMS / "gpu/trainer.py"


@pytest.fixture
def train(tracer, mock_runtime, stand_in_driver):
    env = {"LD_PRELOAD": mock_runtime, "LD_LIBRARY_PATH": stand_in_driver.parent}

    def run(subcommand, scenario, **more):
        command = [environment("jobs", "python"), TRAINER, scenario]
        variables = {**env, "OMP_NUM_THREADS": 1, **more}
        return tracer.start_under(subcommand, *command, env=variables).finish()

    return run


def assert_counts_are_pytorchs(result):
    counts, report = json.loads(result.stdout), result.report
    assert report.total("gpu").bytes == sum(counts["memory_allocated"])
    for gpu in report.gpus:
        assert gpu["bytes"] == counts["memory_allocated"][gpu["device"]]
        assert (gpu["reserved"] or 0) == counts["memory_reserved"][gpu["device"]]
    if len(report.gpus) == 1:
        assert report.most["gpu"]["bytes"] == counts["max_memory_allocated"][0]


def finding_at(report, mark):
    (finding,) = (each for each in report.findings if line_of(TRAINER, mark).matches(each["blame"]))
    return finding


@pytest.mark.parametrize(("subcommand", "status"), [full_case("run", 0), ("check", 1)])
def test_each_leak_has_its_line_and_keeper(train, subcommand, status):
    result = train(subcommand, "leaks").expect(status)
    report = result.report
    assert_counts_are_pytorchs(result)
    expected = {
        "output": ("gpu", 0, "outputs"),
        "loss": ("gpu", 1, "losses"),
        "backward": ("gpu", 0, "gradients"),
        "batch": ("pinned", 0, "batches"),
        "event": ("gpu-handle", 0, "events"),
    }
    for mark, (kind, device, keeper) in expected.items():
        finding = finding_at(report, mark)
        site = report.sites[finding["sites"][0]]
        assert (site["kind"], site["device"]) == (kind, device)
        assert finding["keeper"]["path"][-1] == keeper
        assert finding["during"] == (mark == "backward")
        assert finding["approximate"] == (mark == "batch")
    assert len(report.findings) == len(expected), report
    assert report.at(line_of(TRAINER, "output"), "gpu") == (250, 1000 * MIB)
    assert report.at(line_of(TRAINER, "loss"), "gpu") == (250, 250 * 512)
    assert finding_at(report, "output")["limit"] == "out of GPU memory"
    assert not [each for each in report.explanations if each["cause"] == "pool-held"]


def test_a_healthy_trainer_passes_and_its_profiler_works(train):
    result = train("check", "healthy").expect(0)
    assert_counts_are_pytorchs(result)
    assert not [each for each in result.report.explanations if each["kind"] == "gpu"]


@pytest.mark.parametrize(
    "variables",
    [
        # Segments that can be shared need NVML, for which nothing stands in.
        {
            "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
            "TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC": 0,
        },
        {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
        {"PYTORCH_NO_CUDA_MEMORY_CACHING": 1},
    ],
    ids=["expandable", "async", "uncached"],
)
def test_other_allocators(train, variables):
    report = train("run", "one_leak", **variables).expect(0).report
    assert report.findings == [finding_at(report, "only")]
    assert not report.findings[0]["approximate"]
    assert report.total("gpu") == (250, 1000 * MIB)
    assert report.most["gpu"]["bytes"] == 1064 * MIB


def test_reserved_memory_that_grows_by_itself(train):
    result = train("check", "ever_larger").expect(0)
    assert_counts_are_pytorchs(result)
    first = result.report.explanations[0]
    assert (first["cause"], first["kind"], first["device"]) == ("pool-held", "gpu", 0)
    # The rise goes by floors, which lack the last interval's segments, and those are the largest.
    assert 0.7 < first["bytes"] / result.report.gpus[0]["reserved"] <= 1
    assert "expandable_segments" in result.stderr


@pytest.mark.parametrize(
    ("scenario", "status", "field"),
    [("too_much", 1, "post_mortem"), ("smaller_batch", 0, "full_gpu")],
)
def test_who_held_the_card_when_it_was_full(train, scenario, status, field):
    result = train("run", scenario, STAND_IN_MIB=1024).expect(status)
    end, sites = result.report.json[field], result.report.sites
    assert (end["limit"], end["refused_bytes"]) == ("out of GPU memory", 900 * MIB)
    assert line_of(TRAINER, "refused").matches(sites[end["refused_site"]]["blame"])
    held = [(sites[each["site"]]["blame"]["line"], each["bytes"] // MIB) for each in end["holders"]]
    assert held == [
        (line_of(TRAINER, "activations").number, 600),
        (line_of(TRAINER, "model").number, 100),
    ]
    assert "held 600 MiB just then" in result.stderr
    if status == 0:
        assert_counts_are_pytorchs(result)


def test_tensors_count_only_while_memory_is_behind_them(train):
    result = train("run", "sleeps_and_wakes", LEAKLINE_COMMAND=LEAKLINE).expect(0)
    counted = [result.load(result.folder, "--at", at).total("gpu").bytes for at in (1, 2, 3)]
    assert counted == [256 * MIB, 0, 256 * MIB]
    assert result.report.total("gpu").bytes == 0 and result.report.most["gpu"]["bytes"] == 256 * MIB


def test_a_private_pool_is_no_room_for_a_leak(train):
    result = train("run", "beside_a_private_pool", STAND_IN_MIB=3072).expect(0)
    (finding,) = result.report.findings
    room = finding["seconds_to_limit"] * finding["bytes_per_second"]
    assert room == pytest.approx((3072 - 1536 - 1000) * MIB, abs=40 * MIB)


def test_why_weighs_the_gpu_tensors_of_a_job_that_is_not_traced(
    tracer, mock_runtime, stand_in_driver
):
    source = """if 1:
        import time, torch
        outputs = []
        while True:
            outputs.append(torch.empty(1 << 20, dtype=torch.uint8, device="cuda"))
            print(flush=True)
            time.sleep(0.05)"""
    env = {"LD_PRELOAD": mock_runtime, "LD_LIBRARY_PATH": stand_in_driver.parent}
    job = tracer.start(environment("jobs", "python"), "-c", source, env=env)
    job.read_line()
    answer = tracer.cli("why", job.pid, "--for", 5, "--format", "json").expect(0).stdout
    increase = json.loads(answer)["growth"][0]
    assert (increase["kind"], increase["keeper"]["path"][-1]) == ("gpu", "outputs")
    assert increase["bytes_per_second"] / increase["count_per_second"] == pytest.approx(
        MIB, rel=0.02
    )
