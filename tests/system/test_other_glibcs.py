"""The hazards, the hooked calls and a Python leak, with the one library on other real glibcs."""

import functools
import os
import shutil
import subprocess

import pytest

import test_descriptors
import test_hazards
import test_heap
import test_mappings
import test_shared_memory
import test_threads_and_children
from harness import ALLOCATORS, LIBRARY, PROGRAMS, Builder, ci, environment, glibc_folder
from test_keepers import KEEPERS, assert_finds_holders

pytestmark = [ci, pytest.mark.usefixtures("both_modes")]

ONLY_IN_FULL = [pytest.param(each, marks=pytest.mark.full) for each in ("2.28", "2.31", "2.41")]
# Scenarios that need a function of another name.
NEEDS = {"clockjoin": "pthread_clockjoin_np", "memfd": "memfd_create"}
STAND_INS = {"closefrom", "close_range", "memfd_create", "pkey_alloc", "fcntl64"}
# These hazards count on what only a newer glibc does.
FAIL_UNTRACED = {
    "2.17": {"lock_all.c", "symbol_versions.c", "vfork_spawn.c", "unload_python.c"},
    "2.28": {"lock_all.c", "unload_python.c"},
    "2.31": {"unload_python.c"},
}

play = test_shared_memory.play
for module in (
    test_descriptors,
    test_heap,
    test_mappings,
    test_shared_memory,
    test_threads_and_children,
):
    for name, test in vars(module).items():
        if name.startswith("test_"):
            globals()[f"{module.__name__}_{name[5:]}"] = test


def parts_of(glibc):
    names = ["libc.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1"]
    return [glibc_folder(glibc) / name for name in names]


@functools.cache
def functions_of(*libraries):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", *libraries], text=True)
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines() if line}


class BuilderForGlibc(Builder):
    """Compiles with this system's headers, and links as for the oldest glibc. A call that is newer
    than that is bound when it is first made."""

    def __init__(self, folder, glibc):
        super().__init__(folder)
        self.glibc = glibc

    def newer_calls(self):
        """Stands in for them at link time, under the name of a library that every glibc has."""

        def make(library):
            names = functions_of(glibc_folder("2.36") / "libc.so.6") - functions_of(
                *parts_of("2.17")
            )
            source = "".join(
                f"void {name}() {{}}\n"
                for name in names
                if name.isidentifier() and "single_threaded" not in name
            )
            words = [
                "cc",
                "-w",
                "-fno-builtin",
                "-shared",
                "-nostdlib",
                "-xc",
                "-",
                "-Wl,-soname,libanl.so.1",
                "-o",
                library,
            ]
            subprocess.run(words, input=source, text=True, check=True)

        return self.once("libnewer.so", "newer", make)

    def compile(self, source, output, *flags):
        flags = flags or self.PLAIN
        driver = "g++" if source.suffix == ".cpp" else "gcc"
        linker = environment("portable", f"x86_64-conda-linux-gnu-{driver}")
        part = super().compile(source, output.with_suffix(".o"), *flags, "-c", "-fPIC", "-w")
        folder = glibc_folder(self.glibc)
        options = [
            f"-Wl,--dynamic-linker={folder}/ld-linux-x86-64.so.2",
            f"-Wl,--disable-new-dtags,-rpath={folder},--build-id,-z,lazy,--as-needed",
            *("-ldl", "-lrt", "-lutil", "-lpthread", "-lc", self.newer_calls()),
        ]
        lacks = [f"-DLACKS_{name}" for name in STAND_INS - functions_of(*parts_of(self.glibc))]
        shim = output.with_name("old_glibc.o")
        super().compile(PROGRAMS / "calls/old_glibc.c", shim, *lacks, "-c", "-fPIC")
        subprocess.run([linker, part, shim, *flags, *options, "-o", output], check=True)
        return output


@pytest.fixture
def both_modes():
    """Only the hazards, which name their modes, run in auto mode too."""


@pytest.fixture(scope="module", params=["2.17", "newest", *ONLY_IN_FULL])
def glibc(request):
    return request.param


@pytest.fixture
def build(build, glibc, request):
    missing = functions_of(LIBRARY) - functions_of(*parts_of(glibc))
    wanted = {
        NEEDS.get(value, value)
        for value in request.node.callspec.params.values()
        if isinstance(value, str)
    }
    if glibc in ("2.17", "2.28", "2.31") and wanted & set(ALLOCATORS):
        pytest.skip("this system's allocators need its glibc")
    if wanted & missing:
        pytest.skip(f"glibc {glibc} has no {(wanted & missing).pop()}")
    return BuilderForGlibc(build.folder / glibc, glibc)


@pytest.mark.parametrize("mode", ["auto", "exact"])
@pytest.mark.parametrize("hazard", test_hazards.HAZARDS)
def test_hazard(tracer, build, glibc, scale, hazard, mode):
    if hazard in FAIL_UNTRACED.get(glibc, ()):
        assert tracer.untraced(*test_hazards.command(build, hazard)).status != 0
    else:
        test_hazards.test_traced(tracer, build, scale, hazard, mode)


def test_a_python_leak_with_its_keeper(tracer, glibc):
    original, folder = environment("portable", "python").resolve(), glibc_folder(glibc)
    python = shutil.copy(original, tracer.folder / "python")
    patchelf = [environment("portable", "patchelf"), python]
    tracer.untraced(*patchelf, "--set-interpreter", folder / "ld-linux-x86-64.so.2").expect(0)
    tracer.untraced(*patchelf, "--force-rpath", "--set-rpath", folder).expect(0)
    job = tracer.start_under(
        "run", python, KEEPERS / "holders.py", env={"PYTHONHOME": original.parents[1]}
    )
    report = assert_finds_holders(job)
    modules = {frame["module"] for site in report.sites for frame in site["stack"]}
    assert any(
        os.path.realpath(module or "").startswith(os.path.realpath(folder)) for module in modules
    )
    assert report.complete and not report.warnings
