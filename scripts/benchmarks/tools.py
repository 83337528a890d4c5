"""The ways to run a command: untraced, in leakline's modes, and under the other tracers."""

from __future__ import annotations

import ctypes.util
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LEAKLINE_BUILD") or ROOT / "build").resolve()
LEAKLINE = BUILD / "bin" / "leakline"
LIBRARY = BUILD / "lib" / "libleakline.so"
MODES = ("auto", "sampled", "exact")


class Missing(Exception):
    """A tool or a runtime is not installed."""


@dataclass(frozen=True)
class Tool:
    words: tuple[str, ...] = ()  # variables, then a launcher; {out} is a folder for the trace
    baseline: str = "untraced"
    python_options: tuple[str, ...] = ()  # for a tool that runs inside the interpreter
    program: str | None = None
    library: str | None = None

    def is_installed(self) -> bool:
        return bool(
            (not self.program or shutil.which(self.program))
            and (not self.library or ctypes.util.find_library(self.library))
        )

    def wrap(self, command: list[str], out: Path) -> list[str]:
        def fill(words: tuple[str, ...]) -> list[str]:
            return [word.replace("{out}", str(out)) for word in words]

        return [*fill(self.words), command[0], *fill(self.python_options), *command[1:]]


def preloaded(library: Path, mode: str) -> Tool:
    settings = ("LEAKLINE_OUT={out}", "LEAKLINE_QUIET=1", f"LEAKLINE_MODE={mode}")
    return Tool((f"LD_PRELOAD={library}", *settings))


_MEMRAY = ("-m", "memray", "run", "--quiet", "--output", "{out}/trace")
_JEMALLOC = "LD_PRELOAD=libjemalloc.so.2"

TOOLS = {
    "untraced": Tool(),
    **{mode: preloaded(LIBRARY, mode) for mode in MODES},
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
