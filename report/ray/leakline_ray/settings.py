"""What the command has written beside this file. report/cli/ray_plugin.cpp has the keys."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

SETTINGS: dict[str, Any] = json.loads(Path(__file__).with_name("settings.json").read_bytes())
