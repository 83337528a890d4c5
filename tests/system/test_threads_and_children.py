"""Threads that are neither joined nor detached, and children that are not waited for."""

import pytest

from harness import NOTHING, line_of

pytestmark = pytest.mark.usefixtures("both_modes")

THREADS = "calls/threads.c"
CHILDREN = "calls/children.c"
STARTERS = ["fork", "vfork", "posix_spawn", "posix_spawnp"]


@pytest.mark.parametrize(
    ("scenario", "release"),
    [
        *(("running", release) for release in ("keep", "detach", "attribute", "tryjoin")),
        *((scenario, "keep") for scenario in ("returns", "exits", "thrd_create")),
    ],
)
def test_thread_outstanding(tracer, build, scenario, release):
    report = tracer.trace(build(THREADS), scenario, release)
    line = line_of(THREADS, "c11" if scenario == "thrd_create" else "posix")
    assert report.at(line, "thread") == report.total("thread") == (1, 0)


@pytest.mark.parametrize(
    ("scenario", "release"),
    [
        *(("returns", join) for join in ("join", "tryjoin", "timedjoin", "clockjoin")),
        *(("returns", detach) for detach in ("detach", "detach_self", "attribute")),
        ("exits", "join"),
        ("exits", "attribute"),
        ("running", "cancel"),
        ("thrd_create", "thrd_join"),
        ("thrd_create", "thrd_detach"),
    ],
)
def test_thread_released(tracer, build, scenario, release):
    report = tracer.trace(build(THREADS), scenario, release)
    assert report.complete
    assert report.total("thread") == NOTHING


@pytest.mark.parametrize("call", STARTERS)
def test_child_outstanding(tracer, build, call):
    report = tracer.trace(build(CHILDREN), call)
    assert report.at(line_of(CHILDREN, call), "child") == report.total("child") == (1, 0)


@pytest.mark.parametrize(
    ("call", "release"),
    [
        *((call, "waitpid") for call in STARTERS),
        *(("fork", release) for release in ("wait", "wait3", "wait4", "waitid", "ignoring")),
        ("system", "itself"),
    ],
)
def test_child_released(tracer, build, call, release):
    report = tracer.trace(build(CHILDREN), call, release)
    assert report.complete
    assert report.total("child") == NOTHING
