"""fork, exec and every way for a process to end."""

import os
import shutil

import pytest

from harness import NOTHING, line_of, machine_cannot

pytestmark = pytest.mark.usefixtures("both_modes")

SOURCE = "native/tree.c"
EXECS = ["execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe", "execveat", "fexecve"]


def owners(report, marker):
    (site,) = report.sites_at(line_of(SOURCE, marker), "heap")
    assert site["count"] == 1
    return site["processes"]


@pytest.mark.parametrize("ending", ["exit", "_exit", "quick_exit", "failed_exec", "sigkill"])
def test_forked_child(tracer, build, ending):
    report = tracer.trace(build(SOURCE), ending)
    parent, child = report.processes
    assert report.complete
    assert (parent["parent"], parent["state"], parent["exit_status"]) == (None, "exited", 0)
    assert parent["command"] == [str(build(SOURCE)), "***"]
    assert child["parent"] == parent["id"]
    assert child["pid"] != parent["pid"]
    if ending == "sigkill":
        assert child["state"] == "killed"
    else:
        assert (child["state"], child["exit_status"]) == ("exited", 5)
    # The child freed its copy of the parent's block, which is no business of the parent's.
    assert owners(report, "parent") == [parent["id"]]
    assert owners(report, "child") == [child["id"]]
    assert report.total("heap") == (2, 300)


@pytest.mark.parametrize("call", EXECS)
def test_exec(tracer, build, call):
    report = tracer.trace(build(SOURCE), call, env={"LEAKLINE_ARGUMENTS": 1})
    parent, old, new = report.processes
    assert report.complete
    assert (old["state"], new["state"]) == ("replaced", "exited")
    assert old["parent"] == new["parent"] == parent["id"]
    assert (new["replaces"], new["pid"], new["command"][1]) == (old["id"], old["pid"], "leaf")
    assert owners(report, "child") == [old["id"]]
    assert owners(report, "leaf") == [new["id"]]
    assert report.at(line_of(SOURCE, "survives_exec"), "fd") == report.total("fd") == (1, 0)
    assert report.at(line_of(SOURCE, "closed_by_exec"), "fd") == NOTHING


@pytest.mark.parametrize("call", ["vfork", "posix_spawn"])
def test_spawned_child(tracer, build, call):
    report = tracer.trace(build(SOURCE), call)
    parent, child = report.processes[0], report.processes[-1]
    assert report.complete
    assert (parent["state"], child["state"], child["exit_status"]) == ("exited", "exited", 5)
    assert child["parent"] == parent["id"]
    assert owners(report, "parent") == [parent["id"]]
    assert owners(report, "leaf") == [child["id"]]


def untraced_command(report):
    assert not report.complete
    (process,) = (p for p in report.processes if p["state"] == "untraced")
    return process["command"][0]


@pytest.mark.parametrize("call", ["execv", "vfork", "posix_spawn"])
def test_static_child_is_untraced(tracer, build, call):
    static = build(SOURCE, "-static")
    assert untraced_command(tracer.trace(build(SOURCE), call, static)) == str(static)


def test_child_without_an_environment_is_untraced(tracer, build):
    assert untraced_command(tracer.trace(build(SOURCE), "empty_environment")) == str(build(SOURCE))


def test_setuid_child_is_untraced(tracer, build, tmp_path):
    if os.geteuid() != 0 or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        machine_cannot("make a setuid program")
    program = shutil.copy(build(SOURCE), tmp_path / "setuid")
    os.chown(program, 65534, -1)
    program.chmod(0o4755)
    assert untraced_command(tracer.trace(build(SOURCE), "execv", program)) == str(program)


def test_one_stack_in_many_processes_is_one_site(tracer, build):
    report = tracer.trace("sh", "-c", '"$0"; "$0"; "$0"; :', build("native/hundred_bytes.c"))
    (site,) = report.sites_at(line_of("native/hundred_bytes.c", "leak"), "heap")
    assert (site["count"], site["bytes"], len(site["processes"])) == (3, 300, 3)
