"""Exceptions are kept with their tracebacks. Each step leaks as much, but the last take longer."""

import sys
import time

import numpy as np


def load(step):
    batch = np.ones(100_000)  # noqa: F841 (The traceback keeps this local.)
    raise ValueError(f"bad batch {step}")


errors = []
for step in range(400):
    try:
        load(step)
    except ValueError as error:
        errors.append(error if sys.argv[1] == "leaky" else str(error))  # BLAME
    # The slowdown stands for a neighbour on the node, or for slower storage.
    time.sleep(0.015 if step < 330 else 0.05)
