"""The second process. second_process.py writes its request to the standard input."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import pytest

from . import _set_busy
from .meter import Meter
from .second_run import SecondRun
from .suspects import Suspect
from .tracer import Tracer

if __name__ == "__main__":
    request = json.load(sys.stdin)
    sys.argv[:], sys.path[:] = request["argv"], request["path"]
    _set_busy(True)
    meter = Meter(Tracer())
    suspects = [Suspect(*entry) for entry in request["suspects"]]
    plugins = [meter, SecondRun(suspects, Path(request["folder"]), meter)]
    sys.exit(pytest.main(request["arguments"], plugins=plugins))
