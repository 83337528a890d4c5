"""A file of readings is read again and again. read_csv leaks small blocks, which pin large holes in
the heap."""

import tempfile
import time

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
grid = rng.standard_normal((2700, 6100), dtype=np.float32)
grid[grid < 0] = np.nan

total = 0.0
with tempfile.TemporaryDirectory() as folder:
    path = f"{folder}/readings.csv"
    pd.DataFrame(rng.random((4000, 12)).round(2)).to_csv(path, index=False)
    for _ in range(400):
        readings = pd.read_csv(path)
        total += readings["0"].mean()
        time.sleep(0.01)
print(round(total))
