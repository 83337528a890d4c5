"""The CUDA driver's calls, by each route, on a stand-in for it. That is no proof on hardware."""

import json
import re
import shutil

import pytest

from harness import NOTHING, PROGRAMS, ROOT, ci, environment, line_of, real_driver

MIB = 1 << 20
GPU_KINDS = ("gpu", "pinned", "gpu-handle")
BY_CTYPES = PROGRAMS / "gpu/by_ctypes.py"
ROUTES = ["linked", "dlsym", "look-up"]


@pytest.fixture
def env(stand_in_driver):
    return {"LD_LIBRARY_PATH": stand_in_driver.parent}


@pytest.fixture
def client(build, toolkit, stand_in_driver):
    def command(route, scenario, variant="leaky"):
        link = ["-DLINKED", stand_in_driver] if route == "linked" else []
        return [
            build("gpu/client.c", "-O0", f"-I{toolkit}/include", *link),
            route,
            scenario,
            variant,
        ]

    return command


def holdings(report):
    """By the mark of each blamed line: the kind, device, count and bytes."""
    lines = (PROGRAMS / "gpu/client.c").read_text().splitlines()
    found = {}
    for site in report.sites:
        if site["kind"] in GPU_KINDS and site["count"]:
            mark = re.search(r"// @(\w+)|$", lines[site["blame"]["line"] - 1])[1]
            _, _, count, size = found.get(mark, (0, 0, 0, 0))
            found[mark] = (
                site["kind"],
                site["device"],
                count + site["count"],
                size + site["bytes"],
            )
    assert found.pop("primary") == ("gpu-handle", 0, 1, 0)
    return found


@pytest.mark.parametrize("route", ROUTES)
def test_every_sort_of_resource(tracer, both_modes, client, env, route):
    handles = ["stream", "event", "array", "graph", "executable"]
    assert holdings(tracer.trace(*client(route, "everything"), env=env)) == {
        "plain": ("gpu", 0, 1, 1000),
        "managed": ("gpu", 0, 1, 2000),
        "rows": ("gpu", 0, 1, 6 * 512),
        "async": ("gpu", 0, 1, 4000),
        "pool": ("gpu-handle", 1, 1, 0),
        "pooled": ("gpu", 1, 1, 5000),
        "opened": ("gpu", 0, 1, 1000),
        "host": ("pinned", 0, 1, 6000),
        "mapped": ("pinned", 0, 1, 7000),
        "registered": ("pinned", 0, 1, 8192),
        **dict.fromkeys(handles, ("gpu-handle", 0, 1, 0)),
    }
    fixed = tracer.trace(*client(route, "everything", "fixed"), env=env)
    assert holdings(fixed) == {}
    assert fixed.most["gpu"]["bytes"] == 1000 + 2000 + 6 * 512 + 4000 + 5000 + 1000


@pytest.mark.parametrize("route", ROUTES)
def test_virtual_memory_lasts_until_its_last_release_and_unmap(tracer, client, env, route):
    assert holdings(tracer.trace(*client(route, "virtual"), env=env)) == {
        "only_mapped": ("gpu", 0, 1, 2 * MIB),
        "retained": ("gpu", 0, 1, 4 * MIB),
        "on_host": ("pinned", 0, 1, 6 * MIB),
    }
    assert holdings(tracer.trace(*client(route, "virtual", "fixed"), env=env)) == {}


@pytest.mark.parametrize("route", ROUTES)
def test_a_context_takes_its_resources_with_it(tracer, client, env, route):
    report = tracer.trace(*client(route, "contexts"), env=env)
    assert holdings(report) == {"on_first": ("gpu", 0, 1, 100), "outlasts": ("gpu", 1, 1, 500)}


def test_threads_that_get_each_others_addresses(tracer, client, env):
    report = tracer.trace(*client("linked", "threads"), env=env)
    assert holdings(report) == {"churn": ("gpu", 0, 120, 120 * 4096)}


def test_no_name_is_offered_that_would_not_be_found(tracer, client, env):
    tracer.untraced(*client("dlsym", "missing"), env=env).expect(0)
    assert holdings(tracer.trace(*client("dlsym", "missing"), env=env)) == {}


def test_a_form_from_a_later_release_is_left_alone(tracer, client, env):
    report = tracer.trace(*client("look-up", "later"), env=env)
    assert holdings(report) == {"unchanged": ("gpu", 0, 1, 200)}
    assert report.warns_of("a form that leakline does not know")


def test_a_leak_in_every_output(tracer, client, env):
    line = line_of("gpu/client.c", "step")
    result = tracer.check(*client("linked", "steps"), env=env).expect(1)
    report, trace = result.report, result.folder
    (finding,) = report.findings
    assert finding["kinds"] == ["gpu"] and line.matches(finding["blame"])
    assert report.at(line, "gpu") == (200, 800 * MIB)
    assert finding["keeper"]["path"][-1].startswith("kept")
    assert finding["bytes_per_step"] == pytest.approx(4 * MIB, rel=0.05)
    assert finding["limit"] == "out of GPU memory"
    room = (16384 - 800 - 64) * MIB
    assert finding["seconds_to_limit"] == pytest.approx(
        room / finding["bytes_per_second"], rel=0.02
    )
    assert report.gpus == [
        {"process": 0, "device": 0, "bytes": 800 * MIB, "reserved": None, "capacity": 16384 * MIB}
    ]
    assert "200 buffers, 800 MiB on GPU 0" in result.stderr
    assert '"name":"gpu"' in tracer.text(trace, "--format", "html")
    assert str(line) in tracer.text(trace, "--format", "folded", "--kind", "gpu")

    (tracer.folder / "rules").write_text(f"gpu:{line}")
    tracer.cli("check", trace, "--suppressions", "rules").expect(0)
    known = ["check", trace, "--baseline", trace]
    tracer.cli(*known, "--limit", "gpu=800M", "--limit", "gpu-handle=1").expect(0)
    tracer.cli(*known, "--limit", "gpu=799M").expect(1)
    tracer.cli(*known, "--peak-limit", "gpu=863M").expect(1)


def test_what_the_driver_keeps_for_itself_is_no_finding(tracer, client, env):
    report = tracer.check(*client("linked", "steps", "fixed"), env=env).expect(0).report
    assert report.total("thread").count == report.total("fd").count == 200


def test_who_held_the_card_when_it_was_full(tracer, client, env):
    result = tracer.run(*client("look-up", "steps"), env={**env, "STAND_IN_MIB": 202}).expect(2)
    end, sites = result.report.post_mortem, result.report.sites
    assert (end["limit"], end["refused_bytes"]) == ("out of GPU memory", 4 * MIB)
    held = {sites[each["site"]]["blame"]["line"]: each["bytes"] for each in end["holders"]}
    step, temporary = (line_of("gpu/client.c", mark).number for mark in ("step", "temporary"))
    assert held == {step: 136 * MIB, temporary: 64 * MIB}
    assert "the job ran out of GPU memory on GPU 0" in result.stderr


@pytest.mark.parametrize("name", ["bindings", "numba"])
def test_real_clients(tracer, env, name):
    command = [environment("cuda", "python"), PROGRAMS / "gpu/python_clients.py", name]
    line = line_of("gpu/python_clients.py", name)
    env["STAND_IN_HAS_EVERY_NAME"] = 1
    report = tracer.check(*command, "leaky", env=env).expect(1).report
    (finding,) = report.findings
    assert finding["kinds"][0] == "gpu" and line.matches(finding["blame"])
    assert finding["keeper"]["path"][-1] == "kept"
    assert report.most["gpu"] == {"count": 200, "bytes": 200 * MIB}
    tracer.check(*command, "fixed", env=env).expect(0)


@pytest.mark.parametrize("runtime", ["libcudart.so.13", "libcudart_static.a"])
def test_nvidias_runtime_gives_the_same_errors(tracer, build, toolkit, env, runtime):
    folders = [f"-I{toolkit}/include", f"-Wl,-rpath,{toolkit}/lib"]
    program = build("gpu/runtime_errors.c", *folders, toolkit / "lib" / runtime)
    answers = set()
    for variables in env, {}:
        result = tracer.preload(program, env=variables).expect(0)
        assert result.stdout == tracer.untraced(program, env=variables).stdout
        assert result.report.total("gpu") == NOTHING and not result.report.warnings
        answers.add(result.stdout)
    assert len(answers) == 2, "the runtime has not tried the stand-in"


def test_signatures_are_those_of_the_toolkit(tracer, build, toolkit):
    tracer.untraced(build("gpu/signatures.cpp", f"-I{ROOT}", f"-I{toolkit}/include")).expect(0)


@pytest.mark.parametrize(
    ("path", "name", "setting"),
    [
        ("cupy/cuda/memory.cpython-312.so", "CuPy", "cupy.cuda.set_allocator(None)"),
        (
            "jax_plugins/xla_cuda13/xla_cuda_plugin.so",
            "JAX",
            "XLA_PYTHON_CLIENT_ALLOCATOR=platform",
        ),
    ],
)
def test_a_line_that_only_made_a_pool_grow(
    tracer, build, toolkit, stand_in_driver, python, env, path, name, setting
):
    library = tracer.folder / "site-packages" / path
    library.parent.mkdir(parents=True)
    shutil.copy(build.library("gpu/pool.c", f"-I{toolkit}/include", stand_in_driver), library)
    command = [python, PROGRAMS / "gpu/uses_a_pool.py", library]

    result = tracer.check(*command, "on", env=env).expect(1)
    (finding,) = result.report.findings
    assert finding["approximate"] and finding["library"] == name
    assert f"the line only made {name}'s pool grow" in result.stderr and setting in result.stderr
    assert result.report.warns_of("inside JAX's pool is not seen") == (name == "JAX")

    report = tracer.check(*command, "off", env=env).expect(1).report
    (finding,) = report.findings
    assert line_of("gpu/uses_a_pool.py", "kept").matches(finding["blame"])
    assert not finding["approximate"] and not report.warnings


def test_the_pytest_plugin(tracer, python, env):
    suite = [python, "-m", "pytest", "-p", "no:cacheprovider", PROGRAMS / "gpu/suite.py"]
    result = tracer.check(*suite, options=["--pytest"], env=env).expect(1)
    (finding,) = result.report.findings
    assert finding["test"].endswith("test_leaks_memory") and finding["kinds"] == ["gpu"]
    assert finding["grown"] == {"count": 1, "bytes": 512}


def test_a_library_that_exports_stubs_of_the_driver(tracer, build, python, env):
    report = tracer.trace(python, BY_CTYPES, "behind_stubs", build.library("gpu/stubs.c"), env=env)
    assert report.total("gpu") == (3, 7 * MIB) and not report.warnings


def test_what_an_async_pool_keeps_is_room(tracer, python, env):
    report = tracer.trace(python, BY_CTYPES, "async_pool", env={**env, "STAND_IN_POOL_KEEPS": 1})
    (finding,) = report.findings
    room = finding["seconds_to_limit"] * finding["bytes_per_second"]
    assert room == pytest.approx((16384 - 9216 - 600) * MIB, rel=0.02)


@ci
def test_the_names_and_releases_are_those_of_a_real_driver(tracer, python):
    command = [python, BY_CTYPES, "names", ROOT / "interpose/kinds/gpu/driver_api.h"]
    env = {"LD_LIBRARY_PATH": real_driver().parent}
    answers = json.loads(tracer.untraced(*command, env=env).expect(0).stdout)
    assert len(answers) > 60
    for symbol, ((_, at_its_release), (_, at_the_newest)) in answers.items():
        assert symbol in at_its_release and at_the_newest, symbol
    traced = tracer.preload(*command, env=env).expect(0)
    binaries = {binary for pair in json.loads(traced.stdout).values() for binary, _ in pair}
    assert binaries == {"libleakline.so"} and not traced.report.warnings
