"""The formats for other tools: pprof, read by the real pprof, and folded stacks."""

import re
import subprocess
import time

import pytest

from harness import KINDS, PROGRAMS, ci_case, environment, free_port, line_of, lines_of, wait_until

SOURCE = "incidents/shared_inputs.py"


def before_teardown(report, kind, measure):
    return sum(site["before_teardown"][measure] for site in report.sites if site["kind"] == kind)


@pytest.fixture
def job(tracer, python):
    """Three processes that end holding several kinds."""
    return tracer.preload(python, PROGRAMS / SOURCE, "leaky", 10).expect(0)


@pytest.fixture(scope="module")
def pprof():
    """The program behind `go tool pprof`."""
    command = [environment("tools", "go"), "tool", "-n", "pprof"]
    return subprocess.check_output(command, text=True).strip()


@pytest.mark.parametrize("top", [0, 2])
def test_pprof_totals_equal_the_json(tracer, job, pprof, tmp_path, top):
    profile = tmp_path / "profile.pb.gz"
    tracer.text(job.folder, "--format", "pprof", "--top", top, "-o", profile)
    assert profile.read_bytes()[:2] == b"\x1f\x8b"

    def table(sample_type, *options):
        unit = "-unit=B" if sample_type.endswith("bytes") else "-unit=count"
        words = ["-top", "-nodefraction=0", unit, f"-sample_index={sample_type}", *options]
        result = tracer.untraced(pprof, *words, profile).expect(0)
        assert result.stderr == ""
        return result.stdout

    assert all(job.report.total(kind).count > 0 for kind in ("heap", "mmap", "shm", "fd"))
    for kind in KINDS:
        for measure in "count", "bytes":
            expected = before_teardown(job.report, kind, measure)
            total = re.search(r"of (\d+)B? total", table(f"{kind}_{measure}"))
            assert int(total[1]) == expected, (kind, measure)
    created = re.escape(str(lines_of(SOURCE, "blame")[0]))
    assert re.search(rf" 20 +100%  attach \S*{created}\b", table("shm_count", "-lines"))


@pytest.mark.parametrize(
    ("kind", "measure"), [("heap", "bytes"), ("shm", "bytes"), ("fd", "count")]
)
def test_folded_stacks_add_up(tracer, job, kind, measure):
    text = tracer.text(job.folder, "--format", "folded", "--kind", kind)
    stacks = [line.rpartition(" ") for line in text.splitlines()]
    assert sum(int(weight) for *_, weight in stacks) == before_teardown(job.report, kind, measure)


@pytest.mark.parametrize("name", ["folded", ci_case("pprof")])
def test_a_leak_that_the_teardown_frees_is_the_largest_stack(request, tracer, python, name):
    source = "python/accepted_leak.py"
    folder = tracer.preload(python, PROGRAMS / source, 150, 64).expect(0).folder
    tracer.text(folder, "--format", name, "-o", "profile")
    if name == "folded":
        stacks = (tracer.folder / "profile").read_text().splitlines()
        largest = max(stacks, key=lambda stack: int(stack.rpartition(" ")[2]))
        assert int(largest.rpartition(" ")[2]) == pytest.approx(150 * 65536, rel=0.1)
    else:
        words = [request.getfixturevalue("pprof"), "-top", "-lines", "-show=train", "profile"]
        largest = tracer.untraced(*words).expect(0).stdout.partition("cum%\n")[2].splitlines()[0]
    assert str(line_of(source, "accepted")) in largest


def test_folded_stacks_have_callers_first(tracer, job):
    text = tracer.text(job.folder, "--format", "folded", "--kind", "shm")
    calls = r";<module> [^;]*;.*;build_input [^;]*;attach \(shared_inputs.py:\d+\)"
    assert re.search(rf"^_start .*{calls}.* {20 * 256 * 1024}$", text, re.M)


def test_pprof_reads_a_running_job(tracer, python, pprof):
    port = free_port()
    source = "alerts/ranks.py"
    job = tracer.start_under("run", python, PROGRAMS / source, options=["--listen", port])
    url = f"http://127.0.0.1:{port}/debug/pprof/heap"
    direct = {"NO_PROXY": "127.0.0.1", "PPROF_TMPDIR": tracer.folder}

    def read(*options):
        return tracer.untraced(pprof, *options, url, env=direct)

    def megabytes_on_top():
        time.sleep(0.5)
        top = re.search(r"cum%\n *([\d.]+)MB .*%  (.*)", read("-top", "-unit=MB").stdout)
        return top and top[2] == f"{line_of(source, 'sample')} in <module>" and float(top[1])

    wait_until(lambda: (megabytes_on_top() or 0) > 10, "the leak to lead")
    raw = read("-raw").expect(0).stdout
    assert "inuse_objects/count inuse_space/bytes[dflt]" in raw
    assert "PeriodType: space bytes" in raw and "Time: " in raw and "rank:[1]" in raw
    assert "400" in read("-top", "-seconds=1").stderr
    job.finish().expect(0)
