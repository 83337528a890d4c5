"""Starts the process that runs the suspects again, and another whenever a test ends that one."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from .results import Results
from .suspects import Suspect

# As they were before any conftest or test could change them.
_ENVIRONMENT = dict(os.environ)
_PATH = list(sys.path)
_ARGV = list(sys.argv)


def _patience(seconds: float) -> float:
    """A time limit for all the runs of what first took `seconds`, even on a busy machine."""
    return 60 + 20 * seconds


def _follow(
    process: subprocess.Popen[bytes], progress: Path, limits: list[float]
) -> tuple[list[str], bool]:
    """Returns a line for the start-up and for each test that is done, and whether one hung."""
    done, since = 0, time.monotonic()
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=0.5)
        has_ended = process.returncode is not None
        lines = progress.read_text().splitlines()
        if len(lines) > done:
            done, since = len(lines), time.monotonic()
        if has_ended or time.monotonic() - since > limits[done]:
            return lines, not has_ended


def _run_once(
    suspects: list[Suspect], config: pytest.Config, start_up_seconds: float
) -> tuple[list[str], bool]:
    with tempfile.TemporaryDirectory(prefix="leakline-") as folder:
        progress = Path(folder, "progress")
        progress.touch()
        # The arguments may hold secrets, so they go through a pipe.
        request = {
            "arguments": list(map(os.fspath, config.invocation_params.args)),
            "argv": _ARGV,
            "path": list(map(str, _PATH)),
            "folder": folder,
            "suspects": suspects,
        }
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        with subprocess.Popen(
            [sys.executable, *flags, "-m", __package__],
            cwd=config.invocation_params.dir,
            env=_ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            try:
                assert process.stdin is not None
                with process.stdin as pipe:
                    pipe.write(json.dumps(request).encode())
                seconds = [start_up_seconds, *(each.seconds for each in suspects), start_up_seconds]
                return _follow(process, progress, list(map(_patience, seconds)))
            finally:
                process.kill()


def run_again(
    suspects: list[Suspect], config: pytest.Config, start_up_seconds: float, results: Results
) -> None:
    while suspects:
        try:
            lines, has_hung = _run_once(suspects, config, start_up_seconds)
        except OSError:
            lines, has_hung = [], False
        obstacles = lines[1:]
        if not lines:
            obstacles = ["pytest did not get as far as its tests there"] * len(suspects)
        elif len(obstacles) < len(suspects):
            obstacles.append("it hung there" if has_hung else "it ended that process")
        for suspect, obstacle in zip(suspects, obstacles):
            if obstacle:
                why = f"it left something, so a second process was to run it again, but {obstacle}"
                results.add(unjudged=suspect.test, why=why)
        suspects = suspects[len(obstacles) :]
