"""The file from which the gate learns the verdicts. report/trace/test_results.cpp reads it."""

from __future__ import annotations

import contextlib
import json
import os

from .settings import PACKAGE, SETTINGS


class Results:
    def __init__(self, process: int) -> None:
        self._process = process
        self._path = PACKAGE.parents[1] / f"{process}{SETTINGS['results_ending']}"

    def add(self, **entry: object) -> None:
        """Ignores errors, so that a full disk does not fail the suite.

        The gate then sees that the file was never finished.
        """
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        with contextlib.suppress(OSError), open(os.open(self._path, flags, 0o600), "w") as file:
            file.write(json.dumps({"process": self._process, **entry}) + "\n")
