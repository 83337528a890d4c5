"""Every heap call, over glibc's allocator and over the three that trainers preload."""

import pytest

from harness import (
    ALLOCATORS,
    LIBRARY,
    NOTHING,
    exact_only,
    line_of,
    over_allocator,
    system_library,
)

pytestmark = pytest.mark.usefixtures("both_modes")

SOURCE = "calls/heap.cpp"
PACKED = "native/packed.c"
SIZES = {"malloc_zero": 0, "malloc_large": 64 << 20}
MALLOCS = [
    "malloc",
    "malloc_zero",
    "malloc_large",
    "calloc",
    "realloc_null",
    "realloc_grow",
    "realloc_shrink",
    "reallocarray",
    "posix_memalign",
    "aligned_alloc",
    "memalign",
    "valloc",
    "pvalloc",
    "strdup",
]
PAIRS = [
    *((call, "free") for call in MALLOCS),
    ("malloc", "realloc_zero"),
    ("new", "delete"),
    ("new", "delete_sized"),
    ("new_nothrow", "delete_nothrow"),
    ("new_array", "delete_array"),
    ("new_array", "delete_array_sized"),
    ("new_array_nothrow", "delete_array_nothrow"),
    ("new_aligned", "delete_aligned"),
    ("new_aligned", "delete_aligned_sized"),
    ("new_aligned_nothrow", "delete_aligned_nothrow"),
    ("new_array_aligned", "delete_array_aligned"),
    ("new_array_aligned", "delete_array_aligned_sized"),
    ("new_array_aligned_nothrow", "delete_array_aligned_nothrow"),
]
CALLS = list(dict(PAIRS))


@pytest.mark.parametrize("call", CALLS)
def test_outstanding(tracer, build, call):
    report = tracer.trace(build(SOURCE), call)
    expected = (3, 3 * SIZES.get(call, 128))
    assert report.at(line_of(SOURCE, call), "heap") == report.total("heap") == expected
    assert report.total("mmap") == NOTHING
    assert all(site["exact"] for site in report.sites)


@pytest.mark.parametrize(("call", "release"), PAIRS)
def test_released(tracer, build, call, release):
    assert tracer.trace(build(SOURCE), call, release).is_empty()


def test_stack_starts_at_the_caller(tracer, build):
    (site,) = tracer.trace(build(SOURCE), "malloc").sites
    assert line_of(SOURCE, "malloc").matches(site["stack"][0])
    assert site["stack"][1]["function"].startswith("main")
    assert {frame["language"] for frame in site["stack"]} == {"native"}


def test_failed_calls_change_nothing(tracer, build):
    report = tracer.trace(build(SOURCE), "failures")
    assert report.at(line_of(SOURCE, "seed"), "heap") == report.total("heap") == (1, 128)


@pytest.mark.parametrize("allocator", [None, *ALLOCATORS])
@exact_only
def test_tightly_packed_blocks(tracer, build, allocator):
    result = tracer.preload(build(PACKED), "mix", env=allocator and over_allocator(allocator))
    kept = tuple(map(int, result.expect(0).stdout.split()))
    assert result.report.at(line_of(PACKED, "packed"), "heap") == kept
    assert not result.report.findings_at(line_of(PACKED, "packed"))


@pytest.mark.parametrize("allocator", [None, *ALLOCATORS])
def test_samples_among_the_first_exact_blocks_are_all_freed(tracer, build, allocator):
    env = allocator and over_allocator(allocator)
    report = tracer.trace(build(PACKED), "release", mode="auto", env=env)
    assert report.at(line_of(PACKED, "packed"), "heap") == NOTHING


@pytest.mark.parametrize("mode", ["exact", "auto"])
def test_unseen_free_is_made_up_for_when_the_address_is_used_again(tracer, build, mode):
    report = tracer.trace(build(PACKED), "escape", mode=mode)
    assert report.at(line_of(PACKED, "escaped"), "heap") == NOTHING
    assert report.at(line_of(PACKED, "successor"), "heap") == (2, 520)


@pytest.mark.parametrize("allocator", ALLOCATORS)
class TestOtherAllocators:
    def test_each_block_counts_once(self, tracer, build, allocator):
        for call in CALLS:
            if call == "pvalloc" and allocator == "jemalloc":
                continue  # jemalloc has none
            report = tracer.trace(build(SOURCE), call, env=over_allocator(allocator))
            line = line_of(SOURCE, call)
            assert report.at(line, "heap") == (3, 3 * SIZES.get(call, 128)), call
            assert report.at(line, "mmap") == NOTHING, call

    def test_each_release_counts(self, tracer, build, allocator):
        for call, release in PAIRS:
            if release != "free" or call == "malloc":
                report = tracer.trace(build(SOURCE), call, release, env=over_allocator(allocator))
                assert not report.sites_in("heap.cpp", "heap"), release

    def test_host_keeps_its_allocator(self, tracer, build, allocator):
        program = build("native/which_allocator.cpp")
        alone = {"LD_PRELOAD": system_library(ALLOCATORS[allocator])}
        chosen = tracer.untraced(program, env=alone).expect(0).stdout
        assert chosen != tracer.untraced(program).stdout
        assert tracer.preload(program, env=over_allocator(allocator)).stdout == chosen

        result = tracer.run(program, env=alone)
        assert result.stdout == chosen
        assert result.report.complete

    def test_wrong_preload_order_is_reported(self, tracer, build, allocator):
        hidden = {"LD_PRELOAD": f"{system_library(ALLOCATORS[allocator])}:{LIBRARY}"}
        report = tracer.trace(build(SOURCE), "malloc", env=hidden)
        assert not report.complete
        assert report.warns_of("heap")
