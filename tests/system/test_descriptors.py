"""Every call that makes or closes a descriptor or a stream."""

import pytest

from harness import NOTHING, Amount, line_of

pytestmark = pytest.mark.usefixtures("both_modes")

SOURCE = "calls/descriptors.c"
STREAMS = "calls/streams.c"


def group(calls, count, name):
    return dict.fromkeys(calls.split(), (count, name))


# call: (descriptors made, part of their name)
CALLS = {
    **group("open open64 openat openat64 creat creat64", 1, "data.bin"),
    **group("__open_2 __open64_2 __openat_2 __openat64_2", 1, "data.bin"),
    **group("dup dup2 dup2_over dup3 fcntl fcntl64 recvmsg recvmmsg", 1, "data.bin"),
    **group("mkstemp mkostemp mkstemps mkostemps", 1, "temporary-"),
    **group("mkstemp64 mkostemp64 mkstemps64 mkostemps64", 1, "temporary-"),
    **group("pipe pipe2 socketpair openpty", 2, None),
    **group("socket accept accept4 posix_openpt pidfd_open memfd_create shm_open", 1, None),
    **group("eventfd epoll_create epoll_create1 timerfd_create signalfd", 1, None),
    **group("inotify_init inotify_init1", 1, None),
}
STREAM_CLOSERS = {
    **dict.fromkeys(
        ["fopen", "fopen64", "freopen", "freopen64", "fdopen", "tmpfile", "tmpfile64"], "fclose"
    ),
    "popen": "pclose",
    "opendir": "closedir",
    "fdopendir": "closedir",
}


@pytest.mark.parametrize("call", CALLS)
def test_outstanding(tracer, build, call):
    count, name = CALLS[call]
    report = tracer.trace(build(SOURCE), call)
    (site,) = report.sites_at(line_of(SOURCE, call), "fd")
    assert Amount.of([site]) == report.total("fd") == (count, 0)
    assert line_of(SOURCE, call).matches(site["stack"][0])
    assert name is None or name in site["names"][0]


@pytest.mark.parametrize("call", CALLS)
def test_closed(tracer, build, call):
    report = tracer.trace(build(SOURCE), call, "close")
    assert report.complete
    assert report.total("fd") == NOTHING


@pytest.mark.parametrize("closer", ["close_range", "closefrom", "fclose", "raw_close"])
def test_other_closers(tracer, build, closer):
    assert tracer.trace(build(SOURCE), "open", closer).is_empty()


def test_calls_that_close_nothing(tracer, build):
    report = tracer.trace(build(SOURCE), "open", "calls_that_keep_it")
    assert report.at(line_of(SOURCE, "open"), "fd") == report.total("fd") == (1, 0)


def test_deleted_file_counts_its_size(tracer, build):
    report = tracer.trace(build(SOURCE), "open", "unlink")
    assert report.at(line_of(SOURCE, "open"), "fd") == (1, 5000)


@pytest.mark.parametrize("call", ["raw_open", "raw_dup_far"])
def test_raw_system_call_gives_a_site_without_a_stack(tracer, build, call):
    (site,) = tracer.trace(build(SOURCE), call).sites
    assert (site["kind"], site["count"], site["stack"]) == ("fd", 1, [])
    assert "data.bin" in site["names"][0]


def test_inherited_descriptors_are_in_no_site(tracer, build):
    report = tracer.trace(build(SOURCE), "open", "close")
    assert report.is_empty()
    assert report.processes[0]["inherited_fds"] == 3


@pytest.mark.parametrize("call", STREAM_CLOSERS)
def test_stream_outstanding(tracer, build, call):
    report = tracer.trace(build(STREAMS), call)
    line = line_of(STREAMS, call)
    assert report.at(line, "stream") == report.total("stream") == (1, 0)
    assert report.at(line, "fd") == report.total("fd") == (1, 0)
    assert report.total("child").count == (call == "popen")
    # Only fdopen and fdopendir take over a descriptor that another line made.
    assert report.at(line_of(STREAMS, "descriptor"), "fd").count == call.startswith("fd")


@pytest.mark.parametrize(("call", "closer"), STREAM_CLOSERS.items())
def test_stream_closed(tracer, build, call, closer):
    report = tracer.trace(build(STREAMS), call, closer)
    # popen's shell keeps some heap to its end.
    assert not [site for site in report.sites if 0 in site["processes"]]


def test_closing_the_descriptor_leaves_the_stream(tracer, build):
    report = tracer.trace(build(STREAMS), "fopen", "close")
    assert report.at(line_of(STREAMS, "fopen"), "stream") == (1, 0)
    assert report.total("fd") == NOTHING
