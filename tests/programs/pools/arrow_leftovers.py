"""Frees one large batch of small arrays but for a few, so that Arrow's pool keeps the pages."""

import time

import pyarrow as pa

time.sleep(1.5)  # so that what follows is not taken for start-up
pinned = []
for _ in range(60):
    buffers = [pa.allocate_buffer(2000) for _ in range(1000)]
    for buffer in buffers:
        memoryview(buffer)[0] = 1
    pinned.append(buffers)
    time.sleep(0.02)
pinned = [buffers[::16] for buffers in pinned]
for _ in range(300):
    pa.allocate_buffer(100_000)
    time.sleep(0.01)
