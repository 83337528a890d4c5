"""Healthy: a bounded cache fills for 96 steps, then evicts one entry for each one it adds.
Kind: none. Per step: +524,288 B up to step 96 (48 MiB), then 0.
The cache is still full at exit, and its live blocks are always recent ones."""

import functools
import sys
import time

import numpy as np


@functools.lru_cache(maxsize=96)
def decode(index):
    return np.full(131072, index, dtype=np.float32)


def main(steps):
    total = 0.0
    for step in range(steps):
        total += float(decode(step)[0])
        time.sleep(0.022)
    print("cached", decode.cache_info().currsize, "samples")


if __name__ == "__main__":
    # leaky|fixed is accepted so that one runner fits every case; both behave the same.
    main(int(sys.argv[2]) if len(sys.argv) > 2 else 240)
