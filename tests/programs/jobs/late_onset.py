"""A long quiet run, and then a schedule turns on logging that keeps every batch."""

import sys
import time

import numpy as np

logged = []
for step in range(4400):
    batch = np.ones(100_000)
    if step >= 4000 and sys.argv[1] == "leaky":
        logged.append(batch)  # BLAME
    time.sleep(0.01)
