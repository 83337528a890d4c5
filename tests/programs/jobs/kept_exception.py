"""A tuner records the exception of each failed configuration. Its traceback keeps the failed
frame, and so the frame's work arrays."""

import sys
import time

import numpy as np


def benchmark(rng, tile):
    inputs = rng.standard_normal((256, 256))  # ACQUIRES
    output = inputs * 0.5  # ACQUIRES
    if tile % 3 == 0:
        raise ValueError(f"tile {tile} does not fit")
    return float(output.sum())


def main(fixed):
    rng, scores, failures = np.random.default_rng(0), {}, {}
    for tile in range(450):
        try:
            scores[tile] = benchmark(rng, tile)
        except ValueError as error:
            failures[tile] = error.with_traceback(None) if fixed else error  # BLAME
        time.sleep(0.01)
    print(len(scores), "ran,", len(failures), "failed")


main(sys.argv[1] == "fixed")
