"""joblib copies every large argument to a file in /dev/shm, and keeps all the files until the one
Parallel call ends."""

import sys
import tempfile
import time

import numpy as np
from joblib import Parallel, delayed


def frames(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        yield rng.integers(256, size=(540, 720, 3), dtype=np.uint8)


def brightness(frame):
    time.sleep(0.06)
    return float(frame.mean())


if __name__ == "__main__":
    threshold = "1M" if sys.argv[1] == "leaky" else None  # BLAME
    with tempfile.TemporaryDirectory(prefix="leakcase_", dir="/dev/shm") as folder:
        levels = Parallel(2, temp_folder=folder, max_nbytes=threshold)(
            delayed(brightness)(frame) for frame in frames(240)
        )
    print("brightest frame", int(np.argmax(levels)))
