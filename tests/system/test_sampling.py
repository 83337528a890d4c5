"""Estimates in the sampled and auto modes."""

import statistics

import pytest

from harness import NOTHING, line_of

SOURCE = "native/big_heap.c"


@pytest.mark.parametrize("mode", ["sampled", "auto"])
def test_within_a_tenth_on_a_gibibyte(tracer, build, scale, mode):
    for _ in range(scale(1, 10)):
        result = tracer.preload(build(SOURCE), 1024, mode=mode).expect(0)
        small, large = map(int, result.stdout.split())
        report = result.report
        assert report.total("heap").bytes == pytest.approx(small + large, rel=0.1)
        # Each line has half the samples, and so a wider error.
        assert report.at(line_of(SOURCE, "small"), "heap").bytes == pytest.approx(small, rel=0.15)
        assert report.at(line_of(SOURCE, "large"), "heap").bytes == pytest.approx(large, rel=0.15)
        assert report.at(line_of(SOURCE, "temporary"), "heap") == NOTHING
        assert not report.sites_at(line_of(SOURCE, "small"), "heap")[0]["exact"]


def test_unbiased_over_many_runs(tracer, build, scale):
    runs = scale(20, 200)
    ratios = {"small": [], "large": []}
    for _ in range(runs):
        result = tracer.preload(build(SOURCE), 64, mode="sampled", env={"LEAKLINE_SAMPLE": "64K"})
        for marker, truth in zip(ratios, result.expect(0).stdout.split()):
            ratios[marker].append(
                result.report.at(line_of(SOURCE, marker), "heap").bytes / int(truth)
            )
    # About 500 samples a line give each run an error of 4.5%. Allow five standard errors.
    for values in ratios.values():
        assert statistics.mean(values) == pytest.approx(1, abs=5 * 0.045 / runs**0.5)
        assert len(set(values)) > 1, "every run used the same seed"


@pytest.mark.parametrize("mode", ["sampled", "auto"])
def test_freeing_takes_back_the_same_weights(tracer, build, mode):
    assert tracer.trace(build(SOURCE), 256, "release", mode=mode).is_empty()


def test_other_kinds_are_never_sampled(tracer, build):
    report = tracer.trace(build("calls/mappings.c"), "file", mode="sampled")
    assert (report.total("mmap"), report.total("fd")) == ((1, 65536), (1, 0))
    assert all(site["exact"] for site in report.sites)


LEVEL = "native/level_then_leak.c"
# At this interval a few seconds give enough samples to count them.
FINE = {"LEAKLINE_SAMPLE": "16K"}


def test_level_process_keeps_fewer_samples_and_no_bias(tracer, build):
    result = tracer.preload(build(LEVEL), "none", mode="auto", env=FINE).expect(0)
    sites = tracer.report(result.folder, "--top", 0).sites_at(line_of(LEVEL, "queued"), "heap")
    # Each block has a stack of its own. There would be 3,600 samples at 16K, and 1,000 at 64K.
    assert 700 < len(sites) < 1500
    assert sum(site["bytes"] for site in sites) == pytest.approx(int(result.stdout), rel=0.25)


@pytest.mark.parametrize("leak", ["rising", "in-holes"])
def test_leak_after_a_rest_is_sampled_in_full(tracer, build, leak):
    result = tracer.preload(build(LEVEL), leak, mode="auto", env=FINE).expect(0)
    report = tracer.report(result.folder, "--top", 0)
    line = line_of(LEVEL, "leaked")
    assert report.findings_at(line) == report.findings != []
    assert report.at(line, "heap").bytes == pytest.approx(int(result.stdout), rel=0.25)
    # Of the last 1,000 blocks, 220 would be samples at 16K, and 60 at 64K.
    assert len(report.sites_at(line_of(LEVEL, "late"), "heap")) > 150
