"""A data pipeline: Arrow reads shards, filters, joins and groups them, and hands out batches.

usage: python arrow_pipeline.py SHARDS
"""

import sys
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROWS, USERS = 100_000, 5000

random = np.random.default_rng(0)
users = pa.table({"user": np.arange(USERS), "weight": random.random(USERS)})
events = {
    "user": random.integers(USERS, size=ROWS),
    "score": random.normal(size=ROWS),
    "text": [f"Item {number} was seen" for number in random.integers(20_000, size=ROWS)],
}
total = 0.0
with tempfile.TemporaryDirectory() as folder:
    pq.write_table(pa.table(events), f"{folder}/shard.parquet", row_group_size=10_000)
    for _ in range(int(sys.argv[1])):
        shard = pq.read_table(f"{folder}/shard.parquet").filter(pc.field("score") > -1)
        shard = shard.set_column(2, "text", pc.utf8_lower(shard["text"])).join(users, "user")
        means = shard.group_by("text").aggregate([("score", "mean")])
        pq.write_table(means, f"{folder}/means.parquet")
        for batch in shard.to_batches(max_chunksize=256):
            total += (batch["score"].to_numpy() * batch["weight"].to_numpy()).sum()
print(f"total {total:.3f}")
