"""`leakline why PID` on jobs that were started without leakline."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (
    LEAKLINE,
    ci,
    environment,
    full_case,
    in_namespaces,
    line_of,
    open_files,
    wait_until,
)
from test_keepers import HOLDERS, KEEPERS

PROGRAM = KEEPERS / "untraced.py"
SIZE = 100_000


@pytest.fixture
def start(tracer, python):
    def start(*scenario, before=(), command=(python, PROGRAM)):
        job = tracer.start(*before, *command, *scenario, env={"OMP_NUM_THREADS": 1})
        job.read_line()
        return job

    return start


@pytest.fixture
def survey(tracer):
    def survey(pid, seconds=3):
        return json.loads(
            tracer.cli("why", pid, "--for", seconds, "--format", "json").expect(0).stdout
        )

    return survey


def name_of(increase):
    return increase["keeper"] and increase["keeper"]["path"][-1]


def certain_keepers(answer):
    return [
        name_of(each) for each in answer["growth"] if each["keeper"] and each["keeper"]["certain"]
    ]


def bytes_of_an_item(increase):
    return increase["bytes_per_second"] / increase["count_per_second"]


def status_of(pid, file="status"):
    text = Path(f"/proc/{pid}/{file}").read_text()
    return {name: int(kib) << 10 for name, kib in re.findall(r"(\w+):\s*(\d+) kB", text)}


def test_it_names_the_keeper_with_its_rate_and_the_time_left(start, survey):
    job = start("leaks", before=["prlimit", f"--as={2 << 30}"])
    answer = survey(job.pid)
    status = status_of(job.pid)
    (increase,) = answer["growth"]
    keeper = increase["keeper"]
    assert answer["traced"] is False and answer["seconds"] >= 3
    assert keeper["path"][0].startswith("leaks() at untraced.py:") and keeper["path"][1:] == [
        "history"
    ]
    assert (increase["kind"], keeper["type"], keeper["certain"]) == ("heap", "list", True)
    assert line_of("keepers/untraced.py", "fills").matches(keeper["grown_at"])
    assert bytes_of_an_item(increase) == pytest.approx(SIZE, rel=0.02)
    assert increase["held"]["bytes"] == pytest.approx(keeper["length"] * SIZE, rel=0.02)
    assert increase["held"]["bytes"] < status["RssAnon"]
    assert answer["explained_bytes_per_second"] == pytest.approx(
        answer["resident_bytes_per_second"], rel=0.15
    )
    assert increase["limit"] == "out of address space"
    room = (2 << 30) - status["VmSize"]
    assert increase["seconds_to_limit"] == pytest.approx(
        room / increase["bytes_per_second"], rel=0.2
    )


def test_the_text_hides_the_values_on_the_command_line(tracer, start):
    job = start("leaks", "--token=hunter2")
    result = tracer.cli("why", job.pid, "--for", "2s").expect(0)
    assert re.search(r"1\. GROWING  \+[\d.]+ MiB/s \(\+[\d.]+ items/s\)", result.stdout)
    assert "kept by history, a list of" in result.stdout and "history.append(" in result.stdout
    assert not result.stderr
    assert (
        "hunter2"
        not in result.stdout + tracer.cli("why", job.pid, "--for", "0.1", "--format", "json").stdout
    )


@ci
@pytest.mark.parametrize(
    "version",
    ["3.8", "3.10", "3.12", "3.13", "3.14", "3.14t", "3.15", *map(full_case, ["3.9", "3.11"])],
)
def test_every_holder_on_every_python(tracer, survey, version):
    python = environment("pytest" if version == "3.12" else f"python-{version}", "python")
    job = tracer.start(python, KEEPERS / "holders.py")
    wait_until(lambda: status_of(job.pid).get("RssAnon", 0) > 30 << 20, "the holders to fill")
    growth = survey(job.pid, 4)["growth"]
    assert all(each["keeper"] for each in growth) and len(growth) == len(HOLDERS), growth
    for path, type_name in HOLDERS.values():
        (increase,) = [each for each in growth if each["keeper"]["path"][-len(path) :] == path]
        assert increase["keeper"]["type"] == type_name
        if increase["count_per_second"]:
            assert bytes_of_an_item(increase) == pytest.approx(20_000, rel=0.2), increase


@pytest.mark.parametrize(
    ("scenario", "name"),
    [
        # On a busy machine each list is gone before its items are read.
        full_case("rebuilds", "history"),
        ("in_a_library", "cache"),
        ("in_threads", "results"),
        ("runs_another", "history"),
    ],
)
def test_other_keepers(start, survey, scenario, name):
    answer = survey(start(scenario).pid, 4)
    assert certain_keepers(answer) == [name] and len(answer["growth"]) == 1, answer
    assert bytes_of_an_item(answer["growth"][0]) == pytest.approx(SIZE, rel=0.05)
    assert answer["growth"][0]["keeper"]["copies"] == (5 if scenario == "in_threads" else 1)


def test_an_interpreter_in_a_shared_library(tracer, start, survey):
    (tracer.folder / "main.c").write_text(
        "int Py_BytesMain(int, char**);\nint main(int c, char** v) { return Py_BytesMain(c, v); }"
    )
    tracer.untraced("cc", "main.c", "-l:libpython3.11.so.1", "-o", "trainer").expect(0)
    assert certain_keepers(survey(start("leaks", command=["./trainer", PROGRAM]).pid)) == [
        "history"
    ]


def test_two_holders_are_both_named_and_counted_once(start, survey):
    (increase,) = survey(start("two_holders").pid)["growth"]
    keepers = [increase["keeper"], *increase["keeper"]["others"]]
    assert {each["path"][-1] for each in keepers} == {"order", "by_step"}


def test_workers_that_leak_alike_are_one_entry(start, survey):
    answer = survey(start("in_workers").pid, 5)
    (increase,) = answer["growth"]
    assert name_of(increase) == "history" and len(increase["pids"]) == 2
    assert increase["bytes_per_second"] == pytest.approx(
        answer["resident_bytes_per_second"], rel=0.25
    )


@pytest.mark.parametrize(("bound", "fits"), [(2000, True), (10**9, False)])
def test_a_holder_with_a_bound_is_a_leak_only_if_it_will_not_fit(start, survey, bound, fits):
    (increase,) = survey(start("fills", bound).pid)["growth"]
    assert (increase["keeper"]["max_length"], increase["keeper"]["certain"]) == (bound, not fits)
    assert (increase["seconds_to_limit"] is None) == fits


@pytest.mark.parametrize("scenario", ["sawtooth", "levelled_off", "lists_what_it_has"])
def test_a_healthy_job_has_no_certain_keeper(start, survey, scenario):
    answer = survey(start(scenario).pid)
    assert not certain_keepers(answer), answer
    if scenario == "levelled_off":
        largest = answer["largest"][0]
        assert name_of(largest) == "window" and largest["bytes"] == pytest.approx(
            300 * SIZE, rel=0.05
        )


def test_a_native_leak_is_not_blamed_on_a_list_that_grows_beside_it(start, survey):
    answer = survey(start("natively").pid)
    (increase,) = answer["growth"]
    assert increase["keeper"] is None and increase["steady"]
    assert answer["lines"][0]["frame"]["file"].startswith(str(KEEPERS))


@pytest.mark.parametrize(
    ("scenario", "kind", "name"),
    [
        ("files", "fd", "/log-*.txt"),
        ("segments", "shm", "/dev/shm/"),
        ("threads", "thread", "python"),
        ("children", "child", "true (ended, and not waited for)"),
    ],
)
def test_what_the_kernel_counts(start, survey, scenario, kind, name):
    job = start(scenario)
    (increase,) = [each for each in survey(job.pid)["growth"] if each["kind"] == kind]
    assert name in increase["names"][0]["pattern"] and increase["steady"]
    if kind == "fd":
        assert name_of(increase) == "logs" and increase["limit"] == "out of descriptors"
        assert 10 < increase["held"]["count"] <= len(open_files(job.pid))
    if kind == "shm":
        assert bytes_of_an_item(increase) == pytest.approx(SIZE, rel=0.2)


def test_segments_that_were_closed_and_never_unlinked(tracer, start, survey):
    own_shm = in_namespaces("--mount", setup="mount -t tmpfs none /dev/shm")
    (warning,) = survey(start("leaves_segments", before=own_shm).pid)["warnings"]
    assert f"named /dev/shm/{tracer.shm_prefix}_*" in warning


def test_another_program_gets_the_kernels_part(tracer, survey):
    loop = 'while (1) { push @kept, "x" x 100000; select undef, undef, undef, 0.01 }'
    job = tracer.start("perl", "-e", f'$| = 1; print "\\n"; {loop}')
    job.read_line()
    (increase,) = survey(job.pid)["growth"]
    assert increase["keeper"] is None and "no CPython" in increase["notes"][0]
    assert increase["bytes_per_second"] > 1 << 20


@ci
@pytest.mark.parametrize(
    ("mistake", "names", "hint"),
    [
        ("outputs", ["outputs"], None),
        full_case("total", ["total"], "autograd-graph"),
        full_case("stacked", ["stacked"], None),
        full_case("none", [], None),
    ],
)
def test_tensors(start, survey, torch_python, mistake, names, hint):
    job = start(mistake, command=[torch_python, KEEPERS / "untraced_torch.py"])
    growth = survey(job.pid, 8)["growth"]
    assert [name_of(each) for each in growth if each["keeper"]] == names, growth
    assert [each["hint"] for each in growth if each["keeper"]] == [hint] * len(names)
    if mistake == "outputs":
        assert bytes_of_an_item(growth[0]) == pytest.approx(128 * 256 * 4, rel=0.02)


@pytest.mark.full
def test_the_memory_of_a_look_at_20_million_objects(tracer, build, start, torch_python):
    job = start("outputs", 20_000_000, command=[torch_python, KEEPERS / "untraced_torch.py"])
    measure = build("workloads/measure.c")
    result = tracer.untraced(measure, "figures", LEAKLINE, "why", job.pid, "--for", 10).expect(0)
    assert "kept by outputs" in result.stdout
    assert int((tracer.folder / "figures").read_text().split()[2]) < 200e6


def test_it_changes_nothing_in_a_forked_worker(tracer, python, survey):
    worker = tracer.start(python, PROGRAM, "with_an_idle_worker").read_line()
    wait_until(lambda: Path(f"/proc/{worker}/syscall").read_text().startswith("0 0x0 "), "its read")

    def state():
        sizes = status_of(worker) | status_of(worker, "smaps_rollup")
        switches = re.findall(r"ctxt_switches:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())
        return [sizes[name] for name in ("RssAnon", "RssShmem", "VmPTE", "Private_Dirty")], switches

    wait_until(lambda: state() == state(), "it to be still")
    before = state()
    assert name_of(survey(worker, 1)["largest"][0]) == "rows"
    assert state() == before


def test_a_job_in_a_container(tracer, start, survey, python):
    # Only the job can see its interpreter and its sources at this path.
    inside = tracer.folder / "inside"
    inside.mkdir()
    setup = f"mount -t tmpfs none {inside} && cp {python} {PROGRAM} {KEEPERS}/pace.py {inside}"
    container = in_namespaces("--mount", "--pid", "--fork", setup=f"{setup} && cd {inside}")
    job = start("leaks", command=[*container, f"./{Path(python).name}", PROGRAM.name])
    assert not list(inside.iterdir())
    text = tracer.cli("why", job.pid, "--for", 3).expect(0).stdout
    assert "kept by history" in text and "history.append(" in text


@pytest.mark.parametrize("scenario", ["leaks", "refuses"])
def test_a_refusal_names_its_remedy_and_gives_the_kernels_part(tracer, start, python, scenario):
    is_root = os.geteuid() == 0
    if scenario == "leaks" and not is_root:
        pytest.skip("only root can start a job as another user")
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if is_root else []
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        for path in LEAKLINE, PROGRAM, KEEPERS / "pace.py":
            shutil.copy(path, name)
        job = start(
            scenario,
            before=nobody * (scenario == "refuses"),
            command=[python, Path(name, PROGRAM.name)],
        )
        text = (
            tracer.untraced(*nobody, Path(name, "leakline"), "why", job.pid, "--for", 2)
            .expect(3)
            .stdout
        )
    assert "MiB/s of heap" in text and f"sudo leakline why {job.pid}" in text
    assert ("not dumpable" if scenario == "refuses" else "belongs to user 0") in text


@pytest.mark.parametrize("ending", ["exit", "abrupt", "exec"])
def test_a_job_that_ends_or_rebuilds_its_containers_meanwhile(tracer, start, scale, ending):
    for look in range(scale(3, 334)):
        job = start("restless", ending, 60 + look * 97 % 400)
        result = tracer.cli("why", job.pid, "--for", 0.6, "--format", "json")
        job.kill()
        if "has ended" in result.stderr:
            result.expect(2)
            continue
        growth = json.loads(result.expect(0).stdout)["growth"]
        assert {name_of(each) for each in growth} <= {"kept", None}, growth


def test_ctrl_c_gives_what_it_has_seen_and_a_terminal_shows_progress(start):
    job = start("leaks")
    ours, its = pty.openpty()
    words = [LEAKLINE, "why", str(job.pid), "--for", "1h"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=its, env={"TERM": "xterm"}, text=True
    ) as why:
        shown = b""
        while b" 2 s of 3,600" not in shown and select.select([ours], [], [], 60)[0]:
            shown += os.read(ours, 4096)
        why.send_signal(signal.SIGINT)
        text = why.communicate(timeout=60)[0]
    os.close(ours)
    os.close(its)
    assert b"Ctrl-C reports now" in shown
    assert why.returncode == 0 and "kept by history" in text


def test_a_traced_job_gives_the_same_json(tracer, python, survey):
    job = tracer.start_under("run", python, PROGRAM, "leaks")
    job.report_once(lambda report: any(each["keeper"] for each in report.findings))
    answer = survey(job.pid)
    assert answer["traced"] and name_of(answer["growth"][0]) == "history"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([2**30], "there is no process"),
        ([1, "--for", "soon"], "soon is not a time"),
        ([1, "--for", "0s"], "from 0.1s to 7d"),
        ([1, "--only", "x"], "needs a trace"),
    ],
)
def test_wrong_usage(tracer, words, message):
    assert message in tracer.cli("why", *words).expect(2).stderr
