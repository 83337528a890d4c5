"""An interpreter that is stopped, unloaded, loaded again or started again."""

import pytest

from harness import PROGRAMS, ci, environment, line_of

EMBEDDER = "native/embedder.c"
SCRIPT = "python/keeps_buffers.py"
RUN_SCRIPT = f"p = {str(PROGRAMS / SCRIPT)!r}; exec(compile(open(p).read(), p, 'exec'))"


@pytest.fixture
def check(tracer, build):
    def run(steps, library="libpython3.11.so.1.0", env=None):
        words = [RUN_SCRIPT if step == "script" else step for step in steps.split()]
        # The interpreter finds its library by the first python3 on PATH.
        return tracer.check(
            build(EMBEDDER), library, *words, env={"PATH": "/usr/bin", **(env or {})}
        )

    return run


@pytest.mark.parametrize(
    ("steps", "source"),
    [
        ("load start stop leak", EMBEDDER),
        ("load start stop unload leak", EMBEDDER),
        ("load start stop start script stop", SCRIPT),
        ("load start stop unload load start script stop unload", SCRIPT),
    ],
)
def test_a_later_leak_is_found(check, steps, source):
    (finding,) = check(steps).expect(1).report.findings
    assert line_of(source, "leak").matches(finding["blame"])


@ci
def test_a_newer_interpreter_is_loaded_again(check):
    prefix = environment("python-3.13", "python").parents[1]
    steps = "load start stop unload load start script stop unload"
    result = check(steps, prefix / "lib/libpython3.13.so", {"PYTHONHOME": prefix})
    assert line_of(SCRIPT, "leak").matches(result.expect(1).report.findings[0]["blame"])


def test_a_mapping_from_the_interpreters_own_binary_is_no_arena(tracer, build):
    static_python = ["-Wl,-u,Py_BytesMain", "-l:libpython3.11.a", "-lm", "-lz", "-lexpat"]
    program = build(EMBEDDER, "-no-pie", "-rdynamic", *static_python)
    result = tracer.check(program, "", "load", "start", "leak_mappings", env={"PATH": "/usr/bin"})
    (finding,) = result.expect(1).report.findings
    assert (finding["kinds"], finding["approximate"]) == (["mmap"], False)
