"""The advice for what a job left behind is run: its files go, and a bystander's stay."""

import json
import re
import uuid
from pathlib import Path

import pytest

from harness import PROGRAMS, machine_cannot

AWKWARD = ["*", "?", "[a-z]", "a b", "it's", "$(touch x)", "-rf", "back\\slash", "ünï", "!", "%s"]
UNPRINTABLE = ["new\nline", "end\n", "\x1b[2J", "\udcff", "\x011"]
SUFFIXES = {
    "one": ["data"],
    "random": [uuid.UUID(int=n * 7**40).hex for n in range(1, 7)],
    "awkward": AWKWARD[:6],
    "more awkward": AWKWARD[6:],
    "unprintable": UNPRINTABLE,
    "many": [f"batch_{n}" for n in range(0, 6000, 2)] + AWKWARD + UNPRINTABLE,
}
BYSTANDERS = ["a", "b", "batch_1", "batch_11", "data2", "f" * 32, "new\\x0aline", "end", "\\xff"]


@pytest.fixture
def paths(tracer):
    return lambda suffixes: [Path(f"/dev/shm/{tracer.shm_prefix}{suffix}") for suffix in suffixes]


@pytest.fixture
def leave(tracer, python):
    """Runs a job that opens the files, and returns its result."""

    def run(files, *wrapper):
        job = tracer.start_under("run", *wrapper, python, PROGRAMS / "python/leaves_files.py")
        return job.finish(json.dumps([str(file) for file in files])).expect(0)

    return run


def printed_advice(text):
    return re.findall(r"to remove it:  (.*)", text)


def paste(tracer, commands):
    assert commands
    return [tracer.untraced("sh", "-c", command).status for command in commands]


@pytest.mark.parametrize("names", SUFFIXES)
def test_only_the_jobs_files_go(tracer, paths, leave, names):
    for path in paths(BYSTANDERS):
        path.touch()
    result = leave(paths(SUFFIXES[names]))
    assert tracer.shm_files() == sorted(paths(BYSTANDERS + SUFFIXES[names]))
    assert printed_advice(result.stderr) == result.report.findings[0]["removal"]
    assert paste(tracer, printed_advice(result.stderr)) == [0]
    assert tracer.shm_files() == sorted(paths(BYSTANDERS))


def test_a_file_that_the_job_only_opened_stays(tracer, paths, leave):
    theirs, ours = paths(["theirs", "ours"])
    theirs.write_text("a bystander's")
    paste(tracer, printed_advice(leave([theirs, ours]).stderr))
    assert tracer.shm_files() == [theirs]


def test_a_name_that_has_passed_to_another_file_stays(tracer, paths, leave):
    reused, ours = paths(["reused", "ours"])
    folder = leave([reused, ours]).folder
    reused.unlink()
    reused.touch()
    paste(tracer, printed_advice(tracer.text(folder)))
    assert tracer.shm_files() == [reused]


def test_names_go_inline_where_no_list_can_be_saved(tracer, paths, leave):
    result = leave(paths(SUFFIXES["many"][-40:]))
    folder = result.folder.rename(result.folder.with_name("new\nline"))
    assert set(paste(tracer, tracer.report(folder).findings[0]["removal"])) == {0}
    assert not tracer.shm_files()


def test_advice_for_another_host_does_nothing_here(tracer, paths, leave):
    (file,) = paths(["data"])
    script = 'mount -t tmpfs tmpfs /dev/shm && hostname node7 && exec "$@"'
    elsewhere = ["unshare", "--map-root-user", "--mount", "--uts", "sh", "-c", script, "-"]
    if tracer.untraced(*elsewhere, "true").status != 0:
        machine_cannot("make namespaces")
    (advice,) = printed_advice(leave([file], *elsewhere).stderr)
    file.touch()
    paste(tracer, [advice])
    assert tracer.shm_files() == [file]
    tracer.untraced(*elsewhere, "sh", "-c", f"touch {file}; {advice}; test ! -e {file}").expect(0)
