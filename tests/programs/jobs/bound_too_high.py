"""A buffer has a maximum length, but would need 7 TiB when full. In `fixed` it is full at 60
MiB."""

import collections
import sys
import time

import numpy as np

replay = collections.deque(maxlen=10_000_000 if sys.argv[1] == "leaky" else 80)  # BLAME
for _ in range(600):
    replay.append(np.ones(100_000))
    time.sleep(0.012)
