"""Polars frames are kept. Its jemalloc grows on pool threads that have no Python frames."""

import sys
import tempfile
import time

import numpy as np
import polars as pl

seen = []
with tempfile.TemporaryDirectory() as folder:
    n = 50_000
    pl.DataFrame({"a": np.random.randn(n), "s": [f"u{i % 999}" for i in range(n)]}).write_parquet(
        f"{folder}/shard.parquet"
    )
    for _ in range(300):
        frame = pl.scan_parquet(f"{folder}/shard.parquet").with_columns(b=pl.col("a") * 2).collect()
        if sys.argv[1] == "leaky":
            seen.append(frame)  # BLAME
        time.sleep(0.02)
