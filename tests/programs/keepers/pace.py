"""Lets a test decide how long a program runs."""

import select
import sys


def steps(seconds=0.01, most=6000):
    """Counts until the input ends."""
    for step in range(most):
        if select.select([sys.stdin], [], [], seconds)[0]:
            return
        yield step
