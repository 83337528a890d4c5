"""Names and lines for native frames, and the two ways around a preload."""

import http.server
import re
import shutil
import subprocess
import threading

import pytest

from harness import NOTHING, PROGRAMS, line_of

SOURCE = "native/symbols.cpp"
LOADER = "native/loader.c"
PLUGIN = "native/plugin.cpp"


def assert_named(report):
    (site,) = report.sites
    expected = {"inlined": "reserve", "method": "model::Layer<float>::grow", "main": "main"}
    assert len(site["stack"]) > len(expected)
    for frame, (marker, function) in zip(site["stack"], expected.items()):
        assert line_of(SOURCE, marker).matches(frame)
        assert function in frame["function"]


def assert_unnamed(report):
    (site,) = report.sites
    assert site["bytes"] == 1000
    assert not site["stack"][0]["line"]
    assert not any(name in (site["stack"][0]["function"] or "") for name in ("grow", "main"))


@pytest.fixture
def program(build, tmp_path):
    return shutil.copy(build(SOURCE, "-O2"), tmp_path / "program")


def split_debug_file(program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, debug_file], check=True)
    subprocess.run(["strip", program], check=True)


@pytest.mark.parametrize(
    "flags",
    [
        "-O2",
        "-O2 -no-pie",
        "-O2 -gdwarf-4",
        "-O2 -gz",
        "-O2 -gsplit-dwarf",
        "-O2 -gsplit-dwarf -gdwarf-4",
    ],
)
def test_demangled_and_inlined(tracer, build, flags):
    assert_named(tracer.trace(build(SOURCE, *flags.split())))


def test_debug_link(tracer, program, tmp_path):
    split_debug_file(program, tmp_path / "program.debug")
    subprocess.run(["objcopy", f"--add-gnu-debuglink={program}.debug", program], check=True)
    assert_named(tracer.trace(program))


def test_debug_folder(tracer, program, tmp_path):
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    head, tail = re.search(r"Build ID: (..)(\w+)", notes).groups()
    split_debug_file(program, tmp_path / "debug" / ".build-id" / head / f"{tail}.debug")
    result = tracer.preload(program)
    assert_unnamed(result.report)
    assert_named(tracer.report(result.folder, "--debug-dir", tmp_path / "debug"))


def test_rebuilt_binary_gets_no_wrong_names(tracer, build, program):
    result = tracer.preload(program)
    build.compile(PROGRAMS / SOURCE, program, "-O0")
    assert_unnamed(result.report)
    assert result.report.warns_of(str(program))
    assert "program+0x" in tracer.text(result.folder)


def test_deleted_binary(tracer, program):
    result = tracer.preload(program)
    program.unlink()
    assert_unnamed(result.report)


@pytest.mark.parametrize(("scenario", "leaks"), [("dlclose", 1), ("dlclose_hot", 20_000)])
def test_libraries_that_were_closed_again(tracer, build, scenario, leaks):
    plugins = build.library(PLUGIN), build.library(PLUGIN, "-DSECOND")
    report = tracer.trace(build(LOADER, "-rdynamic"), scenario, *plugins)
    assert report.at(line_of(PLUGIN, "first"), "heap") == (leaks, leaks * 1111)
    assert report.at(line_of(PLUGIN, "second"), "heap") == (leaks, leaks * 2222)


@pytest.mark.parametrize("lookup", ["dlsym", "dlvsym"])
def test_lookup_on_a_handle(tracer, build, lookup):
    report = tracer.trace(build(LOADER, "-rdynamic"), lookup)
    assert report.at(line_of(LOADER, "handle_block"), "heap") == (1, 777)
    assert report.at(line_of(LOADER, "handle_fd"), "fd") == (1, 0)
    assert report.at(line_of(LOADER, "released"), "heap") == NOTHING


@pytest.mark.parametrize("linking", ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt"])
@pytest.mark.parametrize("binding", ["plain", "deepbind", "deepbind_lazy"])
def test_plugin_is_traced_and_binds_as_before(tracer, build, binding, linking):
    report = tracer.trace(build(LOADER, "-rdynamic"), binding, build.library(PLUGIN, linking))
    assert report.at(line_of(PLUGIN, "first"), "heap") == (1, 1111)
    assert report.at(line_of(PLUGIN, "open"), "fd") == (1, 0)
    assert report.at(line_of(LOADER, "released_in_plugin"), "heap") == NOTHING


def test_missing_split_debug_file_gets_a_warning(tracer, build, tmp_path):
    program = build.compile(PROGRAMS / SOURCE, tmp_path / "split", "-O2", "-gsplit-dwarf")
    (part,) = tmp_path.glob("*.dwo")
    part.unlink()
    assert tracer.trace(program).warns_of(".dwo")


def test_zstd_gives_lines_or_a_warning(tracer, program):
    subprocess.run(["objcopy", "--compress-debug-sections=zstd", program], check=True)
    report = tracer.trace(program)
    if not report.warns_of("cannot read"):
        assert_named(report)


@pytest.fixture
def debuginfod(tmp_path):
    """An empty server on loopback. Gives the variables for it, and the paths asked for."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}"
        cache = tmp_path / "cache"
        yield {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": cache, "no_proxy": "*"}, requests
        server.shutdown()


def test_no_request_unless_asked_for(tracer, program, debuginfod):
    env, requests = debuginfod
    subprocess.run(["strip", program], check=True)
    result = tracer.check("sh", "-c", 'echo "$DEBUGINFOD_URLS"; "$0"', program, env=env)
    assert result.stdout.startswith(env["DEBUGINFOD_URLS"]), "the job keeps the variable"
    assert not requests
    tracer.cli("report", result.folder, "--debuginfod", env=env).expect(0)
    assert any(path.endswith("/debuginfo") for path in requests)
