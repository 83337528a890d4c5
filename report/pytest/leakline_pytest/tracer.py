"""Asks the preloaded library what has changed. interpose/api/pytest_calls.cpp answers."""

from __future__ import annotations

import ctypes
import functools
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

# The command writes this file: each kind's name, and whether only its bytes matter.
HAS_ONLY_BYTES: dict[str, bool] = dict(
    json.loads(Path(__file__).with_name("kinds.json").read_text())
)
KINDS = tuple(HAS_ONLY_BYTES)
ARENA_FLAG = 1 << 2
POOL_FLAGS = 7 << 8
# A library's threads fill small caches of their own whenever a task first reaches one of them.
LEAST_BYTES_ON_LIBRARY_THREAD = 64 << 10
DRIVER_FILES = ("libcuda.so", "libnvidia-", "libcudadebugger.")
DRIVERS_OWN_KINDS = ("mmap", "shm", "fd", "stream", "thread")

# interpose/format/ownership.h reads these. The command writes those of --own and --not-own.
OWNERSHIP_RULES = Path(__file__).with_name("ownership.txt").read_bytes() + b"".join(
    b"=%s\n" % os.fsencode(prefix) for prefix in (sys.prefix, sys.base_prefix)
)


class Amount(NamedTuple):
    units: int = 0
    size: int = 0

    def plus(self, other: Amount, sign: int = 1) -> Amount:
        return Amount(self.units + sign * other.units, self.size + sign * other.size)


class Line(NamedTuple):
    file: str
    number: int
    function: str


class Origin(NamedTuple):
    line: Line
    direct: bool  # asked of the allocator through ctypes or by the user's own native code
    by_driver: bool  # the CUDA driver made the call for itself


class Change(NamedTuple):
    kind: str
    origin: Origin
    held: Amount
    collected: Amount  # released by the cycle collector


class RawChange(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint32) for name in ("cell", "stack", "kind", "flags")] + [
        (name, ctypes.c_int64) for name in ("units", "size", "collected_units", "collected_size")
    ]


@functools.lru_cache(maxsize=None)
def is_installed(path: str) -> bool:
    is_generated = path.startswith("<") and not path.startswith("<doctest ")
    is_own = ctypes.PyDLL(None).leakline_is_own_file(OWNERSHIP_RULES, os.fsencode(path))
    return is_generated or not is_own


def is_machinery(path: str) -> bool:
    """Whether what this file acquires is no test's doing, even if the user's code called it."""
    return (
        path.startswith("<frozen importlib")
        or path.endswith(("/_pytest/runner.py", "/_pytest/main.py"))
        # Hypothesis calls this from a wrapper that it gives the test's own file and line.
        or path.endswith("/hypothesis/core.py")
        or os.path.dirname(path) == os.path.dirname(__file__)
    )


class Tracer:
    def __init__(self) -> None:
        """Raises AttributeError if the library is not loaded."""
        self._library = ctypes.PyDLL(None)
        self._library.leakline_mark.restype = ctypes.c_uint64
        self._library.leakline_changes.restype = ctypes.c_size_t
        self._library.leakline_frame.restype = ctypes.c_uint32
        self._library.leakline_stack_meanwhile.restype = ctypes.c_uint32
        self._library.leakline_cycle_member.restype = ctypes.c_char_p
        self._buffer = (RawChange * 4096)()
        self._origins: dict[int, Origin | None] = {}

    def mark(self) -> int:
        """Starts a measurement. Returns this process's id in the trace, or 0 if it has none."""
        return int(self._library.leakline_mark())

    def changes(self) -> dict[int, Change]:
        """By cell, what the user's lines have acquired and released since the mark."""
        while True:
            count = self._library.leakline_changes(self._buffer, ctypes.c_size_t(len(self._buffer)))
            if count <= len(self._buffer):
                break
            self._buffer = (RawChange * (2 * count))()
        changes = {}
        for raw in self._buffer[:count]:
            origin = self._origin_of(raw.stack) or self._origin_meanwhile(raw)
            if origin is None or raw.flags & ARENA_FLAG:
                continue
            if origin.by_driver and KINDS[raw.kind] in DRIVERS_OWN_KINDS:
                continue
            held = Amount(raw.units, raw.size)
            collected = Amount(raw.collected_units, raw.collected_size)
            if collected.size and self._is_in_library_cycle(raw.cell):
                collected = Amount()
            changes[raw.cell] = Change(KINDS[raw.kind], origin, held, collected)
        return changes

    def _origin_of(self, stack: int) -> Origin | None:
        if stack not in self._origins:
            self._origins[stack] = self._find_origin(stack)
        return self._origins[stack]

    def _origin_meanwhile(self, raw: RawChange) -> Origin | None:
        """The line that the test was on while a library's thread acquired something."""
        if not raw.flags & POOL_FLAGS and (
            not HAS_ONLY_BYTES[KINDS[raw.kind]] or abs(raw.size) < LEAST_BYTES_ON_LIBRARY_THREAD
        ):
            return None
        origin = self._origin_of(self._library.leakline_stack_meanwhile(raw.cell))
        return origin._replace(direct=False) if origin else None

    def _is_in_library_cycle(self, cell: int) -> bool:
        """Whether only installed code took part in the cycle, which no test can then break."""
        files: list[str] = []
        while file := self._library.leakline_cycle_member(cell, len(files)):
            files.append(os.fsdecode(file))
        return bool(files) and all(map(is_installed, files))

    def _find_origin(self, stack: int) -> Origin | None:
        """None for an import, for pytest and this plugin, and for what no user's line led to."""
        function, file, number = ctypes.c_char_p(), ctypes.c_char_p(), ctypes.c_uint32()
        direct, by_driver = None, False
        while stack:
            stack = self._library.leakline_frame(
                stack, *map(ctypes.byref, (function, file, number))
            )
            path = os.fsdecode(file.value or b"")
            name = os.path.basename(path)
            if direct is None and not name.startswith(("libc.so", "libstdc++")):
                by_driver = name.startswith(DRIVER_FILES)
                direct = not by_driver and (name.startswith("libffi") or not is_installed(path))
            if is_machinery(path):
                return None
            if function.value and not is_installed(path):
                line = Line(path, number.value, os.fsdecode(function.value))
                return Origin(line, bool(direct), by_driver)
        return None
