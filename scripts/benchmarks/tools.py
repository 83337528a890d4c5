"""The ways to run a command: untraced, in leakline's modes, and under the other tracers."""

from __future__ import annotations

import ctypes.util
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LEAKLINE_BUILD") or ROOT / "build").resolve()
LEAKLINE = BUILD / "bin" / "leakline"
LIBRARY = BUILD / "lib" / "libleakline.so"
WHEEL = BUILD / "installed-wheel"
MODES = ("auto", "sampled", "exact")
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_ENVIRONMENTS = Path(os.environ.get("LEAKLINE_ENVS") or _CACHE / "leakline" / "envs")


class Missing(Exception):
    """A tool or a runtime is not installed."""


@dataclass(frozen=True)
class Tool:
    words: tuple[str, ...] = ()  # variables, then a launcher; {out} is a folder for the trace
    baseline: str = "untraced"
    python_options: tuple[str, ...] = ()  # for a tool that runs inside the interpreter
    program: str | None = None
    library: str | None = None
    needs_wheel: bool = False

    def is_installed(self) -> bool:
        return bool(
            (not self.program or shutil.which(self.program))
            and (not self.library or ctypes.util.find_library(self.library))
        )

    def wrap(self, command: list[str], out: Path) -> list[str]:
        def fill(words: tuple[str, ...]) -> list[str]:
            return [word.replace("{out}", str(out)) for word in words]

        return [*fill(self.words), command[0], *fill(self.python_options), *command[1:]]


def runtime(environment: str, program: str) -> str:
    path = _ENVIRONMENTS / environment / "bin" / program
    if not path.exists():
        raise Missing(f"it needs `scripts/environments {environment}`")
    return str(path)


def install_wheel() -> None:
    """Packages the build as a release would be, and installs that."""
    shutil.rmtree(WHEEL, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        made = subprocess.run(
            [ROOT / "scripts" / "package", folder],
            env={**os.environ, "LEAKLINE_BUILD": str(BUILD)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if made.returncode != 0:
            raise Missing(f"scripts/package made no wheel:\n{made.stdout[-2000:]}")
        (wheel,) = Path(folder).glob("*.whl")
        options = ["--quiet", "--no-index", "--root-user-action=ignore", "--prefix", str(WHEEL)]
        subprocess.run([runtime("portable", "pip"), "install", *options, wheel], check=True)


def preloaded(library: Path, mode: str) -> Tool:
    settings = ("LEAKLINE_OUT={out}", "LEAKLINE_QUIET=1", f"LEAKLINE_MODE={mode}")
    return Tool((f"LD_PRELOAD={library}", *settings))


def watched(mode: str) -> Tool:
    """The wheel's `leakline run`, with its watcher and its report."""
    run = (str(WHEEL / "bin" / "leakline"), "run", "--mode", mode, "--output", "{out}", "--")
    return Tool(run, needs_wheel=True)


_MEMRAY = ("-m", "memray", "run", "--quiet", "--output", "{out}/trace")
_JEMALLOC = "LD_PRELOAD=libjemalloc.so.2"

TOOLS = {
    "untraced": Tool(),
    **{mode: preloaded(LIBRARY, mode) for mode in MODES},
    "run": watched("auto"),
    "run-exact": watched("exact"),
    "heaptrack": Tool(("heaptrack", "--raw", "--output", "{out}/trace"), program="heaptrack"),
    "memray": Tool(python_options=_MEMRAY),
    "memray-native": Tool(python_options=(*_MEMRAY, "--native")),
    "jemalloc": Tool((_JEMALLOC,), library="jemalloc"),
    "jemalloc-prof": Tool(
        (_JEMALLOC, "MALLOC_CONF=prof:true,prof_final:true,prof_prefix:{out}/trace"),
        baseline="jemalloc",
        library="jemalloc",
    ),
}
