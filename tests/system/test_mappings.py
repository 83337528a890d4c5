"""Mappings as they are split, replaced and moved."""

import os

import pytest

from harness import line_of, machine_cannot

pytestmark = pytest.mark.usefixtures("both_modes")

SOURCE = "calls/mappings.c"
PAGE = 4096

# scenario: {marker of a line: the pages that its one mapping has left}
SCENARIOS = {
    "mmap": {"mmap": 16},
    "mmap64": {"mmap64": 16},
    "partial_page": {"partial_page": 16},
    "file": {"file": 16},
    "reserved": {"reserved": 16},
    "unmap_head": {"mmap": 12},
    "unmap_tail": {"mmap": 8},
    "unmap_middle": {"mmap": 14},
    "unmap_twice": {"mmap": 13},
    "unmap_across": {"mmap": 6, "over": 5},
    "unmap_fails": {"mmap": 16},
    "fixed_over_part": {"mmap": 14, "over": 2},
    "fixed_over_all": {"over": 16},
    "mremap_grow": {"mremap_grow": 64},
    "mremap_shrink": {"mremap_shrink": 4},
    "mremap_part": {"mmap": 12, "mremap_part": 2},
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_outstanding(tracer, build, scenario):
    expected = SCENARIOS[scenario]
    report = tracer.trace(build(SOURCE), scenario)
    for marker, pages in expected.items():
        (site,) = report.sites_at(line_of(SOURCE, marker), "mmap")
        assert (site["count"], site["bytes"]) == (1, pages * PAGE)
        assert site.get("reserved", False) == (scenario == "reserved")
    assert report.total("mmap") == (len(expected), sum(expected.values()) * PAGE)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_unmapped(tracer, build, scenario):
    report = tracer.trace(build(SOURCE), scenario, "munmap")
    assert report.complete
    assert report.total("mmap") == (0, 0)


def test_file_mapping_keeps_its_path(tracer, build):
    (site,) = tracer.trace(build(SOURCE), "file").sites_at(line_of(SOURCE, "file"), "mmap")
    assert site["names"][0].endswith("data.bin")


@pytest.mark.parametrize("groups", [400, 4000])
def test_resident_growth_of_a_member_of_many_groups(tracer, build, groups):
    if os.geteuid() != 0:
        machine_cannot("join groups, which takes root")
    (explanation,) = tracer.trace(build("native/touch_pages.c"), groups).explanations
    assert explanation["cause"] == "unexplained"
    assert explanation["bytes"] > 50 << 20
