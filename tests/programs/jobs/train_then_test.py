"""Training leaks 380 MiB, and then a test phase that does not leak takes 30% of the run."""

import sys
import time

import numpy as np

outputs = []
for _ in range(500):
    logits = np.ones(100_000)
    if sys.argv[1] == "leaky":
        outputs.append(logits)  # BLAME
    time.sleep(0.012)
for _ in range(230):
    np.ones(100_000).argmax()
    time.sleep(0.012)
