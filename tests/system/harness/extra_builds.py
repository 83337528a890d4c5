"""The plugin that builds the product in other ways, for the tests that need that.

Each build is kept in the build folder, so a second run compiles only what has changed.
"""

import contextlib
import os
import shutil
import subprocess

import pytest

from .locations import BUILD, ROOT
from .tiers import machine_cannot

EXTRA_BUILDS = ("dist", "fuzzers", "trial_leakline")
TRIAL_KIND = ROOT / "tests/trial_kind"


def _run(*command, env=None):
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def _build(source, folder, target, *options):
    _run("cmake", "-S", source, "-B", folder, "-GNinja", "-DBUILD_TESTING=OFF", *options)
    _run("cmake", "--build", folder, "--target", target)


@pytest.fixture(scope="session", autouse=True)
def finish_extra_builds_first(request):
    """A compiler on every core would disturb the tests that go by the clock."""
    wanted = {name for item in request.session.items for name in item.fixturenames}
    for name in wanted.intersection(EXTRA_BUILDS):
        # The tests that need a build which failed get its error.
        with contextlib.suppress(Exception, pytest.fail.Exception, pytest.skip.Exception):
            request.getfixturevalue(name)


@pytest.fixture(scope="session")
def checked_library(trial_leakline):
    """The library that takes each cached answer again, and traps on a difference."""
    return trial_leakline.parents[1] / "lib/libleakline.so"


@pytest.fixture(scope="session")
def fuzzers(build, scale):
    """The folder with the programs of tests/fuzz."""
    target = scale("quick_fuzzer", "fuzzer")
    build.once("done", "fuzzers", lambda _: _run("cmake", "--build", BUILD, "--target", target))
    return BUILD / scale("tests/fuzz/quick", "tests/fuzz")


@pytest.fixture(scope="session")
def dist(build, scale):
    """The folder with the wheel, the tarball and the .deb."""
    if not shutil.which("dpkg-deb"):
        machine_cannot("make packages, which takes Debian or a relative")
    # To optimise the command once more would take minutes.
    build_type = scale("None", "Release")
    env = {**os.environ, "LEAKLINE_BUILD": BUILD, "SKBUILD_CMAKE_BUILD_TYPE": build_type}
    return build.once("dist", "packages", lambda to: _run(ROOT / "scripts/package", to, env=env))


@pytest.fixture(scope="session")
def trial_leakline(build):
    """The command of a copy of the project that has the kind in tests/trial_kind.

    It is also the checked build, and the one that compiles each file by itself.
    """
    source, folder = BUILD / "trial/source", BUILD / "trial/build"

    def make(_):
        shutil.rmtree(source, ignore_errors=True)
        for part in "interpose", "report", "scripts", "docs":
            shutil.copytree(ROOT / part, source / part)
        shutil.copy(ROOT / "CMakeLists.txt", source)
        shutil.copytree(TRIAL_KIND / "widget", source / "interpose/kinds/widget")
        table = source / "interpose/format/kinds.h"
        end = "  /* A new row goes above this line. */"
        table.write_text(table.read_text().replace(end, (TRIAL_KIND / "row.txt").read_text() + end))
        options = ["-DLEAKLINE_UNITY=OFF", "-DCMAKE_BUILD_TYPE=None", "-DLEAKLINE_CHECKED=ON"]
        _build(source, folder, "leakline", *options)

    build.once("done", "trial", make)
    return folder / "bin/leakline"
