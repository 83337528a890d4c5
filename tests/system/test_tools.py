"""What the job only runs, such as a compiler, is not judged; and --only picks what is."""

import os
import shutil

import pytest

from harness import PROGRAMS, ci, environment, line_of

GATE = "native/gate.c"


def disk_use(folder):
    return sum(path.stat().st_size for path in folder.rglob("*"))


@pytest.fixture
def installed(tracer, build):
    """A program that leaks, in a conda environment."""
    for folder in "env/bin", "env/conda-meta":
        (tracer.folder / folder).mkdir(parents=True)
    return shutil.copy(build(GATE), tracer.folder / "env/bin/server")


def as_a_step(*command):
    return ["sh", "-c", '"$@"; :', "-", *command]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_compiler_is_no_finding_and_takes_little_disk(tracer, shell):
    (tracer.folder / "f.cpp").write_text("#include <string>\nstd::string f() { return {}; }\n")
    result = tracer.check(shell, "-c", "g++ -c f.cpp; :").expect(0)
    report = result.report
    (compiler,) = (each for each in report.processes if each["command"][0].endswith("cc1plus"))
    assert compiler["tool"] and compiler["peak_bytes"] > 20 << 20 and not report.explanations
    assert report.total("mmap").bytes > 10 << 20 and disk_use(result.folder) < 1 << 20
    assert (
        "kept no stacks" in tracer.cli("check", result.folder, "--only", "cc1plus").expect(3).stdout
    )


@pytest.mark.parametrize("option", ["--only=cc1plus", "--own=/usr/lib/gcc"])
def test_a_tool_that_is_named_keeps_its_stacks(tracer, option):
    (tracer.folder / "f.cpp").write_text("int f() { return 1; }\n")
    report = tracer.check("sh", "-c", "g++ -c f.cpp; :", options=[option]).report
    modules = {frame["module"] for site in report.sites for frame in site["stack"]}
    assert report.complete and any(module and module.endswith("cc1plus") for module in modules)


def test_an_installed_program_is_judged_as_the_command_or_when_named(tracer, installed):
    result = tracer.check(*as_a_step(installed, "grow")).expect(0)
    assert "not judged, as tools with none of your code: server" in result.stderr
    tracer.cli("check", result.folder, "--only", "^server$").expect(1)
    tracer.cli("check", result.folder, "--own", installed).expect(1)
    tracer.check("env", installed, "grow").expect(1)


def test_a_tools_memory_is_not_put_down_to_the_job(tracer, installed):
    result = tracer.check(*as_a_step(installed, "fill_memory")).expect(0)
    assert result.report.memory["peak"] > 90 << 20 and not result.report.explanations


def test_a_tool_answers_for_what_it_leaves_behind(tracer, installed):
    (finding,) = tracer.check(*as_a_step(installed, "leave_segment")).expect(1).report.findings
    assert finding["reasons"] == ["left-behind"]


def test_the_users_script_is_no_tool_though_we_read_no_frames_of_it(tracer):
    script = 'for (1..200) { push @kept, "x" x (65536 + $_); select undef, undef, undef, 0.01 }'
    (tracer.folder / "train.pl").write_text(script)
    tracer.check(*as_a_step("perl", "train.pl")).expect(1)


def test_only_judges_the_processes_that_match(tracer, build):
    script = '"$0" lose_weights; "$1"; "$2"; :'
    helpers = [build("native/hundred_bytes.c"), build(GATE, "-static")]
    folder = tracer.check("sh", "-c", script, build(GATE), *helpers).expect(1).folder
    report = tracer.report(folder, "--only", "hundred")
    assert report.complete and report.left_out == 3 and report.total("heap") == (1, 100)
    assert line_of("native/hundred_bytes.c", "leak").matches(report.findings[0]["blame"])
    assert (
        "--only left out 3 processes"
        in tracer.cli("check", folder, "--only", "^sh$").expect(0).stdout
    )
    assert len(tracer.report(folder, "--only", "hundred", "--only", "gate").findings) == 2
    assert (
        "matches --only trainer"
        in tracer.cli("check", folder, "--only", "trainer").expect(3).stdout
    )


@pytest.mark.parametrize(
    "path", ["cache/ya/cya" + "e2" * 24 + "j.py", "torchinductor_me/fx/a.py", ".triton/cache/b.py"]
)
def test_generated_code_is_not_the_users(tracer, python, path):
    generated = tracer.folder / path
    generated.parent.mkdir(parents=True)
    generated.write_text("import os\ndef call(): return os.dup(0)\n")
    (tracer.folder / "job.py").write_text(
        f"import runpy\nrunpy.run_path({str(generated)!r})['call']()\n"
    )
    (site,) = tracer.trace(python, "job.py").sites_in(generated.name, "fd")
    assert site["blame"]["file"].endswith("job.py")


@ci
def test_a_snippet_that_loads_a_large_library(tracer):
    """Inductor runs such a probe for each instruction set."""
    python = environment("jobs", "python")
    (library,) = python.parents[1].glob("lib/python3.13/site-packages/torch/lib/libtorch_cpu.so")
    probe = f"import ctypes, time; time.sleep(0.2); ctypes.CDLL({str(library)!r})"
    result = tracer.check(*as_a_step(python, "-c", probe)).expect(0)
    assert disk_use(result.folder) < 40 << 20  # every block takes 130 MB


@pytest.mark.full
def test_torch_compile(tracer):
    program = PROGRAMS / "python/compiled_model.py"
    python = environment("jobs", "python")
    env = {
        "TORCHINDUCTOR_CACHE_DIR": tracer.folder / "cache",
        "PATH": f"{python.parent}:{os.environ['PATH']}",
    }
    job = tracer.start_under("check", python, program, env=env)
    (finding,) = job.finish(timeout=900).expect(1).report.findings
    assert finding["blame"]["file"] == str(program) and disk_use(job.folder) < 100 << 20
