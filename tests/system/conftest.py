"""Fixtures for the black-box tests, which see only the built command and library."""

import os
import signal
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import PROGRAMS, Builder, Tracer, environment, in_namespaces  # noqa: E402

pytest_plugins = ["harness.tiers", "harness.extra_builds", "harness.scheduling"]


def pytest_configure():
    # A shell's `&` and nohup leave these ignored, and the tests' jobs would inherit that.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # Unlike SIG_IGN, a handler ends at exec.


@pytest.fixture(scope="session")
def scale(request):
    """scale(quick, full) picks a repeat count or duration by the --full option."""
    return lambda quick, full: full if request.config.getoption("--full") else quick


@pytest.fixture
def tracer(tmp_path):
    tracer = Tracer(tmp_path)
    yield tracer
    tracer.clean_up()


@pytest.fixture(params=["exact", "auto"])
def both_modes(request, tracer):
    """Runs a test in auto mode too, which is what users get."""
    tracer.mode = request.param


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("calls/heap.cpp") compiles a test program, once for all xdist workers."""
    base = tmp_path_factory.getbasetemp()
    return Builder((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "programs")


@pytest.fixture(scope="session")
def libtensor(build):
    """The variables by which the incidents find their native library."""
    return {"LIBTENSOR": build.library("incidents/tensor.c")}


@pytest.fixture(scope="session")
def python():
    """The interpreter that runs the tests. It has numpy, pytest and xdist."""
    return Path(sys.executable)


@pytest.fixture(scope="session")
def torch_python():
    return environment("torch", "python")


@pytest.fixture(scope="session")
def julia():
    return [environment("julia", "julia"), "--startup-file=no"]


@pytest.fixture(scope="session", params=["17", "25"])
def java(request):
    return "java" if request.param == "17" else environment("jdk-25", "java")


@pytest.fixture(scope="session")
def loopback_only():
    """Launchers listen on every address that they find, and look up host names."""
    return in_namespaces("--net", setup="ip link set lo up")


@pytest.fixture(scope="session")
def toolkit():
    """The folder with the CUDA toolkit's headers and runtime."""
    return environment("cuda", "python").parents[1] / "lib/python3.12/site-packages/nvidia/cu13"


@pytest.fixture(scope="session")
def stand_in_driver(build, toolkit):
    def make(library):
        options = ["-O1", "-shared", "-fPIC", f"-I{toolkit}/include"]
        link = "-Wl,-Bsymbolic,-soname,libcuda.so.1"
        build.compile(PROGRAMS / "gpu/stand_in_driver.c", library, *options, link)

    return build.once("libcuda.so.1", "driver", make)


@pytest.fixture(scope="session")
def mock_runtime(build, toolkit):
    options = ["-O1", "-shared", "-fPIC", f"-I{toolkit}/include"]
    return build.once(
        "libcudart_mock.so",
        "runtime",
        lambda to: build.compile(PROGRAMS / "gpu/mock_runtime.c", to, *options),
    )


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    from harness.browser import Browser

    with Browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser
