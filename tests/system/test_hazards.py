"""Programs that preloaded tools are known to break. Each must run undisturbed, and be recorded."""

import pytest

from harness import PROGRAMS, Amount, line_of

HAZARDS = sorted(path.name for path in (PROGRAMS / "hazards").glob("*.c*"))
WITNESS_BLOCK = line_of("hazards/hazard.h", "witness_block")
WITNESS_FD = line_of("hazards/hazard.h", "witness_fd")

# The descriptors that a program leaves open besides the witness.
LEFT_OPEN = {
    "call_variants.c": 2,
    "cancel_blocked.c": 6,
    "cancel_c_host.c": 2,
    "cancel_pending.c": 4,
    "closefrom_reuse.c": 16,
    "daemon_setup.c": 1,
    "dlerror_kept.c": 3,
    "errno_kept.c": 4,
    "fd_table_full.c": 60,
    "lowest_fd.c": 2,
    "makecontext_stacks.c": 30,
    "rlimit_as.c": 1,
    "tls_destructors.cpp": 20,
}
# These deny the tracer something that it needs, in at least one process.
STARVING = {"fd_table_full.c", "rlimit_as.c", "rlimit_fsize.c"}
NEED_PLUGIN = {"plugin_thread_exit.c", "tls_modules.c"}
# Its malloc comes before the preload's in the search order.
HIDES_HEAP = "own_allocator.c"


def command(build, hazard):
    plugin = [build.library("native/plugin.cpp")] if hazard in NEED_PLUGIN else []
    return [build(f"hazards/{hazard}", "-O2"), *plugin]


def check_trace(report, hazard, mode):
    assert (report.processes[0]["state"], report.processes[0]["exit_status"]) == ("exited", 0)
    assert set(report.states()) <= {"exited", "replaced"} or hazard in STARVING
    assert report.at(WITNESS_FD, "fd").count == 1
    assert Amount.of(report.sites_in(hazard, "fd")).count == 1 + LEFT_OPEN.get(hazard, 0)
    if hazard == HIDES_HEAP:
        assert not report.complete
        assert report.warns_of("heap")
        return
    assert report.complete or hazard in STARVING
    if mode == "exact":
        assert report.at(WITNESS_BLOCK, "heap") == (1, 4321)
    if hazard == "sigusr1_own.c":
        assert not report.snapshots
    if hazard == "guard_pages.c":
        assert report.lost().count <= 1, "only the witness may be lost"


@pytest.mark.parametrize("hazard", HAZARDS)
def test_untraced(tracer, build, hazard):
    assert tracer.untraced(*command(build, hazard)).expect(0).stdout == "ok\n"


@pytest.mark.parametrize("mode", ["auto", "exact"])
@pytest.mark.parametrize("hazard", HAZARDS)
def test_traced(tracer, build, scale, hazard, mode):
    for _ in range(scale(1, 20)):
        # The report at exit is part of what could disturb the program.
        env = {"LEAKLINE_QUIET": None}
        result = tracer.preload(*command(build, hazard), mode=mode, env=env, timeout=60)
        assert result.expect(0).stdout == "ok\n"
        check_trace(result.report, hazard, mode)
