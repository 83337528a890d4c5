"""No leak: a replay buffer with a maxlen is a quarter full when the job ends."""

import collections
import time

import numpy as np

buffer = collections.deque(maxlen=2400)
for _ in range(600):
    buffer.append(np.ones(10_000))
    time.sleep(0.012)
