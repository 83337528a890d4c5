"""A trace grows with what is outstanding, and not with time or with what has come and gone."""

import signal
import struct

import pytest

from harness import PROGRAMS, ci, ci_case, full_case, line_of, wait_until

POLLS = PROGRAMS / "python/polls.py"
HUNDRED = "native/hundred_bytes.c"
ALWAYS_LISTED = 256
USED_OFFSET, SWEEPS_OFFSET = 204, 272


def header_field(ledger, offset):
    with ledger.open("rb") as file:
        return struct.unpack_from("<I", file.read(320), offset)[0]


def disk_use(folder):
    return sum(path.stat().st_size for path in folder.rglob("*"))


def blocks_under_their_own_stacks(report):
    count = 0
    for site in report.sites:
        names = [frame["function"] or "" for frame in reversed(site["stack"])]
        if steps := [int(name[-1]) for name in names if name.startswith("step_")]:
            size = 100 + sum(step * depth for depth, step in enumerate(steps, 1))
            assert (len(steps), site["bytes"]) == (14, site["count"] * size)
            count += site["count"]
    return count


def sweep_every_thread(job, ledger):
    # Each of the three counts its start and its end.
    wanted = header_field(ledger, SWEEPS_OFFSET) + 6
    wait_until(lambda: job.ask("more") and header_field(ledger, SWEEPS_OFFSET) >= wanted, "sweeps")


@ci
def test_new_stacks_take_the_place_of_old_ones(tracer, build):
    job = tracer.start_preloaded(build("native/new_stacks.c"))
    in_snapshot = int(job.ask("round"))
    tracer.cli("snapshot", job.folder).expect(0)
    job.ask("free")
    (ledger,) = job.folder.glob("*.ledger")
    sizes = [header_field(ledger, USED_OFFSET)]
    for _ in range(4):
        sweep_every_thread(job, ledger)
        kept = int(job.ask("round"))
        sizes.append(header_field(ledger, USED_OFFSET))
    # A stack goes at the second sweep that finds it unused.
    assert sizes[-1] - sizes[2] < sizes[0] / 4
    assert blocks_under_their_own_stacks(job.report()) == kept > 0

    result = job.finish("die\n").expect(-signal.SIGKILL)
    assert header_field(ledger, SWEEPS_OFFSET) % 2 == 1, "it died in the middle of a sweep"
    assert result.report.complete
    assert blocks_under_their_own_stacks(result.report) == kept
    assert blocks_under_their_own_stacks(job.report("--at", 1)) == in_snapshot > 0


@pytest.mark.parametrize(
    "how",
    [
        "subprocess",
        *map(ci_case, ["posix_spawn", "fork"]),
        *map(full_case, ["system", "popen", "fork_and_exec"]),
    ],
)
def test_helpers_are_counted_rather_than_listed(tracer, python, how):
    few, many = (tracer.check(python, POLLS, how, count).expect(0) for count in (300, 900))
    assert disk_use(many.folder) < disk_use(few.folder) * 1.05
    assert len(many.report.processes) < ALWAYS_LISTED + 10

    # Each helper ends in one program, whatever came before that in its process.
    command = many.report.processes[0]["command"] if how == "fork" else ["/bin/true"]
    (folded,) = (each for each in many.report.folded if each["command"] == command)
    listed = [p for p in many.report.processes[1:] if p["command"] == command]
    assert len(listed) + folded["count"] == 900
    assert folded["exit_status"] == 0
    assert f"{folded['count']} " in tracer.text(many.folder, "-v")


def after_many_helpers(tracer, python, *command, status):
    report = tracer.check(python, POLLS, "subprocess", 300, *command).expect(status).report
    assert report.folded
    return report


def test_late_untraced_helper_is_listed(tracer, python, build):
    static = build(HUNDRED, "-static")
    for command in [static], ["env", "-i", "/bin/true"], ["sh", "-c", f"{static}; :"]:
        assert "untraced" in after_many_helpers(tracer, python, *command, status=3).states()


def test_late_killed_helper_is_listed(tracer, python):
    report = after_many_helpers(tracer, python, "sh", "-c", "kill -9 $$", status=0)
    assert report.states().count("killed") == 1


def test_each_late_leak_is_found(tracer, python, build):
    thrice = ["sh", "-c", '"$0"; "$0"; "$0"; :', build(HUNDRED)]
    report = after_many_helpers(tracer, python, *thrice, status=1)
    assert report.at(line_of(HUNDRED, "leak"), "heap") == report.lost() == (3, 300)


def test_late_segment_is_left_behind(tracer, python):
    make = ["sh", "-c", 'for n in 1 2 3; do touch "/dev/shm/${SHM_PREFIX}_$n"; done; :']
    assert after_many_helpers(tracer, python, *make, status=1).total("shm").count == 3


def test_what_folded_helpers_held_counts(tracer):
    helpers = "for n in $(seq 400); do sh -c 'exec 7</dev/null; exit 4'; done; :"
    result = tracer.check("sh", "-c", helpers, options=["--limit", "fd=399"]).expect(1)
    assert result.report.total("fd").count == 400
    (folded,) = result.report.folded
    assert (folded["exit_status"], folded["totals"]["fd"]["count"]) == (4, folded["count"])


def test_the_users_own_helper_is_folded_in_the_end(tracer, build):
    report = tracer.trace(build("workloads/processes.c"), "fork", 1500)
    assert len(report.processes) == 1 + ALWAYS_LISTED + 1024
    assert report.total("heap") == (1500, 150_000)


def test_folding_with_local_ledgers(tracer, python, tmp_path):
    local = tmp_path / "local"
    local.mkdir()
    report = tracer.trace(python, POLLS, "subprocess", 400, env={"LEAKLINE_LOCAL": local})
    assert report.complete
    assert len(report.processes) + sum(each["count"] for each in report.folded) == 401
    assert len(report.processes) < ALWAYS_LISTED + 10
    assert not list(local.rglob("*.ledger"))


def test_snapshot_has_no_file_for_an_ended_process(tracer, build):
    script = '"$0"; "$0"; echo ready; read line; "$0"; :'
    job = tracer.start_preloaded("sh", "-c", script, build(HUNDRED))
    assert [job.read_line() for _ in range(3)] == ["hello", "hello", "ready"]
    tracer.cli("snapshot", job.folder).expect(0)
    job.finish("\n").expect(0)
    assert len(list(job.folder.glob("snapshot-1/*.snapshot"))) == 1
    leak = line_of(HUNDRED, "leak")
    assert job.report("--at", 1).at(leak, "heap") == (2, 200)
    assert job.report("--since", 1).at(leak, "heap") == (0, 0), "what has ended holds nothing"


def test_heap_of_a_package_is_counted_at_its_import(tracer, python, tmp_path):
    keeps = "import ctypes, os\ndef keep(): ctypes.CDLL(None).malloc({}); os.dup(0)\nkeep()\n"
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/package.py").write_text(keeps.format(77_000_000))
    (tmp_path / "mine.py").write_text(keeps.format(88_000_000))
    (tmp_path / "job.py").write_text("import mine\nimport package\npackage.keep()\n")
    report = tracer.trace(python, "job.py", env={"PYTHONPATH": "site-packages"})

    def places(kind, least_bytes):
        return sorted(
            (site["blame"]["line"], any(frame["function"] == "keep" for frame in site["stack"]))
            for site in report.sites_in("job.py", kind)
            if site["bytes"] >= least_bytes
        )

    # The user's own module, a later call, and other kinds keep their whole stacks.
    assert places("heap", 77_000_000) == [(2, False), (2, True), (3, True)]
    assert places("fd", 0) == [(2, True), (2, True), (3, True)]


def test_files_of_modules_do_not_each_get_a_stack(tracer, python, tmp_path):
    def size_of_trace(modules):
        package = tmp_path / f"site-packages/of{modules}"
        package.mkdir(parents=True)
        for number in range(modules):
            (package / f"part{number}.py").touch()
        imports = "".join(f"from . import part{number}\n" for number in range(modules))
        (package / "parts.py").write_text(imports)
        (package / "__init__.py").write_text("from . import parts\n")
        env = {"PYTHONPATH": "site-packages", "PYTHONDONTWRITEBYTECODE": 1}
        result = tracer.preload(python, "-c", f"import of{modules}", env=env).expect(0)
        return sum(path.stat().st_size for path in result.folder.glob("*.ledger"))

    assert size_of_trace(2000) < 1.3 * size_of_trace(20)
