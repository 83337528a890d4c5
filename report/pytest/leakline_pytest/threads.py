"""Waits for the threads of a library's pool, which clean up after the call has returned."""

from __future__ import annotations

import contextlib
import threading
import time
from pathlib import Path

MOST_SECONDS = 1.0


def _runnable() -> set[int]:
    threads = set()
    for folder in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # It has ended since.
            if (folder / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R"):
                threads.add(int(folder.name))
    return threads


class OtherThreads:
    def __init__(self) -> None:
        self._never_idle = {threading.get_native_id()}

    def wait_until_idle(self) -> None:
        deadline = time.monotonic() + MOST_SECONDS
        while busy := _runnable() - self._never_idle:
            if time.monotonic() >= deadline:
                self._never_idle |= busy
                return
            time.sleep(0.001)
