"""Asks the preloaded library what has changed. interpose/api/pytest_calls.cpp answers."""

from __future__ import annotations

import ctypes
import functools
import os
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

from .settings import KINDS, PACKAGE, Kind

POOL_FLAGS = 7 << 8
# A library's threads fill small caches of their own whenever a task first reaches one of them.
LEAST_BYTES_ON_LIBRARY_THREAD = 64 << 10
DRIVER_FILES = ("libcuda.so", "libnvidia-", "libcudadebugger.")
DRIVERS_OWN_KINDS = ("mmap", "shm", "fd", "stream", "thread")

# interpose/format/ownership.h reads these. The command writes those of --own and --not-own.
OWNERSHIP_RULES = (PACKAGE / "ownership.txt").read_bytes() + b"".join(
    b"=%s\n" % os.fsencode(prefix) for prefix in (sys.prefix, sys.base_prefix)
)
_LAYOUT = struct.Struct("4I4q")


class Amount(NamedTuple):
    units: int = 0
    size: int = 0

    def plus(self, other: Amount) -> Amount:
        return Amount(self.units + other.units, self.size + other.size)


class Line(NamedTuple):
    file: str
    number: int
    function: str


class RawChange(NamedTuple):
    cell: int
    stack: int
    kind: int
    flags: int
    units: int
    size: int
    collected_units: int  # released by the cycle collector
    collected_size: int


class Change(NamedTuple):
    cell: int
    kind: Kind
    line: Line
    is_direct: bool  # asked of the allocator through ctypes or by the user's own native code
    held: Amount
    collected: Amount


def unpack(changes: bytes) -> Iterator[RawChange]:
    return map(RawChange._make, _LAYOUT.iter_unpack(changes))


@functools.lru_cache(maxsize=None)
def is_installed(path: str) -> bool:
    is_generated = path.startswith("<") and not path.startswith("<doctest ")
    is_own = ctypes.PyDLL(None).leakline_is_own_file(OWNERSHIP_RULES, os.fsencode(path))
    return is_generated or not is_own


@functools.lru_cache(maxsize=None)
def is_machinery(path: str) -> bool:
    """Whether what this file acquires is no test's doing, even if the user's code called it."""
    return (
        path.startswith("<frozen importlib")
        or path.endswith(("/_pytest/runner.py", "/_pytest/main.py"))
        # Hypothesis calls this from a wrapper that it gives the test's own file and line.
        or path.endswith("/hypothesis/core.py")
        or os.path.dirname(path) == str(PACKAGE)
    )


class Tracer:
    def __init__(self) -> None:
        """Raises AttributeError if the library is not loaded."""
        self._library = ctypes.PyDLL(None)
        self._library.leakline_prepare.restype = ctypes.c_uint64
        self._library.leakline_take_changes.restype = ctypes.c_size_t
        self._library.leakline_frame.restype = ctypes.c_uint32
        self._library.leakline_stack_meanwhile.restype = ctypes.c_uint32
        self._library.leakline_cycle_member.restype = ctypes.c_char_p
        self.process = int(self._library.leakline_prepare())  # its id in the trace, or 0
        self._room = 16384
        self._buffer = ctypes.create_string_buffer(self._room * _LAYOUT.size)
        self._frame = (ctypes.c_char_p(), ctypes.c_char_p(), ctypes.c_uint32())
        self._frame_pointers = tuple(map(ctypes.byref, self._frame))
        self._lines: dict[int, Line | None] = {0: None}

    def drop_changes(self) -> None:
        self._library.leakline_take_changes(None, ctypes.c_size_t())

    def take_changes(self) -> bytes:
        """By cell, what was acquired and released since the last call; for unpack()."""
        changes = b""
        count = self._room
        while count == self._room:
            count = self._library.leakline_take_changes(self._buffer, ctypes.c_size_t(self._room))
            changes += ctypes.string_at(self._buffer, count * _LAYOUT.size)
        return changes

    def attribute(self, raw: RawChange) -> Change | None:
        """None for an import, for pytest and this plugin, and for what no user's line led to."""
        kind, line, is_direct = KINDS[raw.kind], self._line_of(raw.stack), False
        if line is not None:
            caller = self._caller_of_libc(raw.stack)
            if kind.name in DRIVERS_OWN_KINDS and os.path.basename(caller).startswith(DRIVER_FILES):
                return None
            is_direct = self.is_direct(raw.stack)
        elif raw.flags & POOL_FLAGS or (
            kind.has_only_bytes and abs(raw.size) >= LEAST_BYTES_ON_LIBRARY_THREAD
        ):
            # This is the line that the test was on while a library's thread acquired it.
            line = self._line_of(self._library.leakline_stack_meanwhile(raw.cell))
        if line is None:
            return None
        collected = Amount(raw.collected_units, raw.collected_size)
        if collected.size and self._is_in_library_cycle(raw.cell):
            collected = Amount()
        return Change(raw.cell, kind, line, is_direct, Amount(raw.units, raw.size), collected)

    def is_direct(self, stack: int) -> bool:
        caller = self._caller_of_libc(stack)
        name = os.path.basename(caller)
        return not name.startswith(DRIVER_FILES) and (
            name.startswith("libffi") or not is_installed(caller)
        )

    def _read_frame(self, stack: int) -> tuple[int, str]:
        """Returns the caller's stack, and the frame's file or binary."""
        caller = self._library.leakline_frame(stack, *self._frame_pointers)
        return caller, os.fsdecode(self._frame[1].value or b"")

    def _caller_of_libc(self, stack: int) -> str:
        while stack:
            stack, path = self._read_frame(stack)
            if not path.rpartition("/")[2].startswith(("libc.so", "libstdc++")):
                return path
        return "<unknown>"

    def _line_of(self, stack: int) -> Line | None:
        """Stacks share their outer frames, so the answer is kept for every frame on the way."""
        passed = []
        while stack not in self._lines:
            caller, path = self._read_frame(stack)
            function, _, number = self._frame
            if function.value and is_machinery(path):
                self._lines[stack] = None
            elif function.value and not is_installed(path):
                self._lines[stack] = Line(path, number.value, os.fsdecode(function.value))
            else:
                passed.append(stack)
                stack = caller
        self._lines.update(dict.fromkeys(passed, self._lines[stack]))
        return self._lines[stack]

    def _is_in_library_cycle(self, cell: int) -> bool:
        """Whether only installed code took part in the cycle, which no test can then break."""
        files: list[str] = []
        while file := self._library.leakline_cycle_member(cell, len(files)):
            files.append(os.fsdecode(file))
        return bool(files) and all(map(is_installed, files))
