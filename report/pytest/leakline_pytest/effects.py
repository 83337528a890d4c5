"""Notices what a test does outside its process, which running it again would do twice."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

_EVENTS = {"open", "os.mkdir", "os.rename", "os.system", "socket.connect", "subprocess.Popen"}
_CACHES = ("/__pycache__", "/.pytest_cache", "/.hypothesis")


class Effects:
    def __init__(self) -> None:
        self.files: set[str] = set()
        self.reaches_out = False

    def add(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        if event == "os.mkdir" and os.path.isdir(arguments[0]):
            return
        if event in ("open", "os.mkdir", "os.rename"):
            self.files.add(os.path.abspath(os.fsdecode(arguments[event == "os.rename"])))
        else:
            self.reaches_out = True

    def are_lasting(self, scratch_folder: str) -> bool:
        """Whether the test had a lasting effect.

        Ask at the end of the session, when the temporary files have gone.
        """
        return self.reaches_out or any(
            os.path.lexists(path)
            and not path.startswith(("/dev/", scratch_folder))
            and not scratch_folder.startswith(path + os.sep)
            and not any(cache in path for cache in _CACHES)
            for path in self.files
        )


class EffectWatcher:
    def __init__(self) -> None:
        self.current = Effects()

        def listen(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS:
                # An error in an audit hook would be raised in the test's code. A descriptor in
                # place of a path causes one.
                with contextlib.suppress(Exception):
                    self.current.add(event, arguments)

        sys.addaudithook(listen)
