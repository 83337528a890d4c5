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
