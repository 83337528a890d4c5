"""Where the product, the test programs and the runtimes are."""

import os
import subprocess
from pathlib import Path

import pytest

from .tiers import require_ci_tier

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = ROOT / "tests" / "programs"
BUILD = Path(os.environ.get("LEAKLINE_BUILD") or ROOT / "build").resolve()
LEAKLINE = BUILD / "bin" / "leakline"
LIBRARY = BUILD / "lib" / "libleakline.so"
ALLOCATORS = {
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so.2",
}

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_ENVIRONMENTS = Path(os.environ.get("LEAKLINE_ENVS") or _CACHE / "leakline" / "envs")


def _required(path, script):
    require_ci_tier(path)
    if not path.exists():
        pytest.fail(f"{path} is missing: run scripts/test --ci, or scripts/{script}")
    return path


def environment(name, program):
    """A program from one of scripts/environments' environments."""
    return _required(_ENVIRONMENTS / name / "bin" / program, "environments")


def prometheus_program(name):
    return _required(_ENVIRONMENTS / "debian-prometheus/usr/bin" / name, "debian-unpack prometheus")


def real_driver():
    """NVIDIA's own, which answers look-ups with no GPU."""
    return _required(_ENVIRONMENTS / "cuda-driver/cuda-compat/libcuda.so.1", "environments")


def glibc_folder(release):
    """The folder that holds the libraries and the loader of a real glibc."""
    if release in ("2.17", "2.28"):
        name = "portable" if release == "2.17" else f"glibc-{release}"
        return _required(
            _ENVIRONMENTS / name / "x86_64-conda-linux-gnu/sysroot/lib64", "environments"
        )
    if release == "2.36":
        return Path("/lib/x86_64-linux-gnu")
    suite = {"2.31": "bullseye", "2.41": "trixie", "newest": "testing"}[release]
    folder = "lib" if suite == "bullseye" else "usr/lib"
    return _required(
        _ENVIRONMENTS / f"debian-{suite}/{folder}/x86_64-linux-gnu", f"debian-unpack {suite}"
    )


def system_library(name):
    found = subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
    assert os.path.isabs(found), f"{name} is not installed"
    return Path(found).resolve()


def over_allocator(name):
    """The variables that preload leakline in front of one of ALLOCATORS, or of glibc's own."""
    if name == "glibc":
        return {}
    return {"LD_PRELOAD": f"{LIBRARY}:{system_library(ALLOCATORS[name])}"}
