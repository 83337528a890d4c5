"""Arrow tables are kept. Arrow's allocator fills one 1 GiB mapping, on its own threads."""

import sys
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

seen = []
with tempfile.TemporaryDirectory() as folder:
    pq.write_table(pa.table({"a": np.random.randn(200_000)}), f"{folder}/shard.parquet")
    for _ in range(300):
        table = pq.read_table(f"{folder}/shard.parquet")
        if sys.argv[1] == "leaky":
            seen.append(table)  # BLAME
        time.sleep(0.02)
