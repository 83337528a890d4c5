"""What the command has written beside the plugin."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).parent
SETTINGS = json.loads((PACKAGE / "settings.json").read_text())


class Kind(NamedTuple):
    name: str
    has_only_bytes: bool
    is_weighed_in_bytes: bool


KINDS = tuple(Kind(*row) for row in SETTINGS["kinds"])
