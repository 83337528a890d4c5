"""The actor that follows one node. It is pickled by value, so it imports nothing of ours."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, Optional

# A new summary if there is one, and what is missing from it.
Answer = tuple[Optional[bytes], str]  # noqa: UP045 (it is evaluated, in Python 3.9 too)


class LeaklineNode:
    def __init__(self, settings: dict[str, Any], folder: str, membership: str) -> None:
        self._folder = Path(folder)
        # These are in the environment of each worker that our raylet has started for the job.
        self._marks = {
            f"LEAKLINE_JOB={membership}".encode(),
            f"RAY_RAYLET_PID={os.environ.get('RAY_RAYLET_PID')}".encode(),
        }
        self._watcher: subprocess.Popen[bytes] | None = None
        self._sent = b""
        self._gap = ""
        try:
            self._start(settings)
        except OSError as error:
            self._gap = f"could not be followed: {error}"

    def _start(self, settings: dict[str, Any]) -> None:
        for path in settings["library"], settings["command"]:
            if not os.path.exists(path):
                self._gap = f"has no {path}; install leakline in the same place on every node"
                return
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Several nodes may run on one machine, and the first then answers for all.
        self._lock = (self._folder / ".actor").open("wb")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        command = [settings["command"], "ray-node", str(self._folder), str(settings["job"])]
        if settings["suppressions"]:
            rules = self._folder / ".suppressions"
            rules.write_text(settings["suppressions"], encoding="utf-8")
            command.append(f"--suppressions={rules}")
        with (self._folder / ".errors").open("wb") as errors:
            self._watcher = subprocess.Popen(
                command + settings["options"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=errors,
            )

    def _look_for_untraced_workers(self) -> None:
        """A task's own runtime_env can replace LD_PRELOAD, and still inherit the rest."""
        traced = {path.name.rsplit("-", 4)[-4] for path in self._folder.glob("*-*-*-job-*.ledger")}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if process.name in traced:
                    continue
                title = (process / "cmdline").read_bytes().split(b"\0")[0]
                if (
                    title.startswith(b"ray::")
                    and self._marks <= set((process / "environ").read_bytes().split(b"\0"))
                    and not any(self._folder.glob(f"*-{process.name}-*-job-*.ledger"))
                    and (self._folder / ".actor").exists()  # or else the ledgers were removed
                ):
                    self._gap = (
                        f"ran {title.decode(errors='replace').strip()} untraced, in pid "
                        f"{process.name}; its own runtime_env may replace LD_PRELOAD"
                    )

    def _answer(self, watcher: subprocess.Popen[bytes]) -> Answer:
        if watcher.poll():
            errors = (self._folder / ".errors").read_text(errors="replace").strip()
            self._gap = f"lost its watcher, which ended with {watcher.returncode}: {errors[-300:]}"
        summary = b"".join(path.read_bytes() for path in self._folder.glob("*.summary"))
        is_new, self._sent = summary != self._sent, summary
        return summary if is_new else None, self._gap

    def poll(self) -> Answer:
        self._look_for_untraced_workers()
        if self._watcher is None:
            return None, self._gap
        return self._answer(self._watcher)

    def finish(self) -> Answer:
        self._look_for_untraced_workers()
        if self._watcher is None:
            return None, self._gap
        self._watcher.communicate()
        self._sent = b""  # the driver may have stopped waiting for the last poll
        answer = self._answer(self._watcher)
        shutil.rmtree(self._folder, ignore_errors=True)
        return answer
