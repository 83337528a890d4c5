"""No leak: each epoch makes one 8 MiB segment, forks a worker, waits for it, and closes and
unlinks the segment."""

import multiprocessing
import time
from multiprocessing.shared_memory import SharedMemory

for _ in range(80):
    segment = SharedMemory(create=True, size=8 << 20)
    worker = multiprocessing.get_context("fork").Process(target=time.sleep, args=(0.05,))
    worker.start()
    worker.join()
    segment.close()
    segment.unlink()
