"""When the tracer runs out of something, the host carries on and the trace says so."""

import pytest

from harness import LIBRARY, exact_only, line_of, machine_cannot

pytestmark = pytest.mark.usefixtures("both_modes")

SOURCE = "native/faults.c"
BEFORE = line_of(SOURCE, "before")
ALL_BLOCKS = 1 + 8 * 2**17
LOUD = {"LEAKLINE_QUIET": None}


def complaints(result):
    """What the tracer printed before the program was done, so not the report at exit."""
    printed, done, _ = result.expect(0).stderr.partition("done\n")
    assert done
    assert all(line.startswith("leakline:") for line in printed.splitlines()), printed
    return printed.splitlines()


def assert_cut_short(tracer, result, folder):
    assert len(complaints(result)) == 1
    report = tracer.report(folder, "--top", 10)
    assert not report.complete
    assert report.at(BEFORE, "heap") == (1, 4321)
    assert tracer.cli("check", folder).status in (1, 3)


def wrapped(program, folder):
    """Preloads the program alone, and not the tools that set its scene."""
    variables = [f"LD_PRELOAD={LIBRARY}", f"LEAKLINE_OUT={folder}", "LEAKLINE_MODE=exact"]
    return ["env", *variables, program]


@pytest.fixture
def on_small_disk(tracer, tmp_path):
    """Runs a command with a small file system on `disk`, and copies disk/trace to `saved`."""
    (tmp_path / "disk").mkdir()

    def run(size, *command):
        script = f"""mount -t tmpfs -o size={size} tmpfs disk || exit
            "$@"; status=$?; cp -r disk/trace saved 2>/dev/null; exit $status"""
        return tracer.untraced(
            "unshare", "--map-root-user", "--mount", "sh", "-c", script, "-", *command
        )

    if run("4k", "true").status != 0:
        machine_cannot("mount a file system")
    return run


def test_unwritable_folder(tracer, build, tmp_path):
    # Below a file, because permissions would not stop root.
    (tmp_path / "file").touch()
    folder = tmp_path / "file" / "trace"
    (line,) = complaints(
        tracer.preload(build(SOURCE), "none", env={**LOUD, "LEAKLINE_OUT": folder})
    )
    assert str(folder) in line
    assert tracer.cli("check", "-o", folder, "--", "true").status in (2, 3)


def test_disk_full_from_the_start(build, on_small_disk):
    assert len(complaints(on_small_disk("4k", *wrapped(build(SOURCE), "disk/trace"), "none"))) == 1


def test_disk_fills_up(tracer, build, on_small_disk):
    result = on_small_disk("32m", *wrapped(build(SOURCE), "disk/trace"), "full_disk", "disk/filler")
    assert_cut_short(tracer, result, "saved")


def test_file_size_limit_from_the_start(tracer, build):
    result = tracer.untraced("prlimit", "--fsize=100", *wrapped(build(SOURCE), "trace"), "none")
    assert len(complaints(result)) == 1
    assert tracer.cli("check", "trace").status in (2, 3)


def test_file_size_limit_later(tracer, build):
    result = tracer.preload(build(SOURCE), "file_limit", env=LOUD)
    assert_cut_short(tracer, result, result.folder)


def test_deleted_folder(tracer, build):
    result = tracer.untraced(*wrapped(build(SOURCE), "trace"), "deleted_folder", "trace")
    assert len(complaints(result)) == 1
    assert tracer.cli("check", "trace").status in (2, 3)


@exact_only
def test_no_memory_for_the_tables(tracer, build):
    result = tracer.preload(build(SOURCE), "no_memory", env=LOUD)
    assert_cut_short(tracer, result, result.folder)


@exact_only
def test_the_same_load_without_a_fault(tracer, build):
    result = tracer.preload(build(SOURCE), "none").expect(0)
    # The JSON would have each of the finding's stacks, and take 600 MB.
    text = tracer.text(result.folder, "--top", 5)
    assert "warning" not in text and f"heap    {ALL_BLOCKS:,} blocks" in text


def test_quiet_covers_faults(tracer, build):
    assert tracer.preload(build(SOURCE), "file_limit").expect(0).stderr == "done\n"
