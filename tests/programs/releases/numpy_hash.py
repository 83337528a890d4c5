"""Timestamps are looked up in a set of outages. Hashing a datetime64 leaks a temporary datetime."""

import time

import numpy as np

start = np.datetime64("2024-01-01T00:00:00")
outages = set(start + np.arange(0, 2_000_000, 997))


def read_times(shard):
    return start + np.arange(shard * 5000, (shard + 1) * 5000)


dropped = 0
for shard in range(450):
    for stamp in read_times(shard):
        if stamp in outages:
            dropped += 1
    time.sleep(0.01)
print(dropped)
