"""The calls and the guard pages of a glibc that is newer than the one we were built on."""

import pytest

from harness import LIBRARY, NOTHING, ci, glibc_folder, line_of

pytestmark = ci

SOURCE = "calls/newer.c"


@pytest.fixture
def on_newest(build):
    def link(source):
        folder = glibc_folder("newest")
        loader = f"-Wl,--dynamic-linker={folder}/ld-linux-x86-64.so.2"
        search = f"-Wl,--disable-new-dtags,-rpath={folder},-z,dynamic-undefined-weak"
        return build(source, "-O0", "-fPIE", "-pie", loader, search)

    return link


@pytest.mark.parametrize("allocator", [[], ["libjemalloc.so.2"]], ids=["glibc", "jemalloc"])
def test_sized_frees(tracer, on_newest, allocator):
    env = {"LD_PRELOAD": ":".join([str(LIBRARY), *allocator])}
    report = tracer.trace(on_newest(SOURCE), "nothing", env=env)
    assert report.at(line_of(SOURCE, "blocks"), "heap") == NOTHING


def test_openat2(tracer, on_newest):
    (site,) = tracer.trace(on_newest(SOURCE), "openat2").sites_at(line_of(SOURCE, "openat2"), "fd")
    assert (site["count"], site["names"]) == (1, ["/dev/null"])


@pytest.mark.parametrize("call", ["pidfd_spawn", "pidfd_spawnp"])
def test_pidfd_spawn(tracer, on_newest, call):
    line = line_of(SOURCE, call)
    report = tracer.trace(on_newest(SOURCE), call)
    assert report.at(line, "child") == report.at(line, "fd") == (1, 0)
    assert report.states() == ["exited"] * 2
    report = tracer.check(on_newest(SOURCE), call, "untraced").expect(3).report
    assert report.at(line, "child") == NOTHING


def test_a_threads_guard_page(tracer, on_newest):
    assert tracer.check(on_newest(SOURCE), "thread").expect(0).stdout == "ok\n"
