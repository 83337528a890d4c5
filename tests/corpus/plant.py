"""Runs someone else's program with a leak planted in it.

usage: plant.py FUNCTION LEAK (-m MODULE | SCRIPT) [ARGUMENT...]

Whenever a function of that name starts, the leak keeps one more of its kind.
"""

import atexit
import os
import random
import runpy
import sys

FEWEST_STEPS = 24
kept = []
sizes = random.Random(0)
LEAKS = {
    "buffers": lambda: b"x" * sizes.randint(100_000, 400_000),
    "small-buffers": lambda: b"x" * sizes.randint(10_000, 30_000),
    "objects": lambda: [(number * 0.5, str(number)) for number in range(2000)],
    "files": lambda: os.open(os.devnull, os.O_RDONLY),
}


def on_start(code, _offset):
    if code.co_name != function:
        return sys.monitoring.DISABLE
    kept.append(LEAKS[leak]())
    return None


def confirm_label():
    if len(kept) >= FEWEST_STEPS:
        print(f"planted {len(kept)} times", file=sys.__stderr__)


function, leak = sys.argv[1:3]
del sys.argv[:3]
atexit.register(confirm_label)
sys.monitoring.use_tool_id(sys.monitoring.OPTIMIZER_ID, "plant")
sys.monitoring.register_callback(
    sys.monitoring.OPTIMIZER_ID, sys.monitoring.events.PY_START, on_start
)
sys.monitoring.set_events(sys.monitoring.OPTIMIZER_ID, sys.monitoring.events.PY_START)
if sys.argv[0] == "-m":
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
else:
    runpy.run_path(sys.argv[0], run_name="__main__")
