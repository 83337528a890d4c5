"""No leak: reader threads take turns, and each thread's malloc arena stays as large as the largest
shard that it decoded."""

import ctypes
import random
import sys
import threading
import time

M_ARENA_MAX = -8  # what the variable MALLOC_ARENA_MAX sets
if sys.argv[1] == "fixed":
    ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)  # BLAME


def read(source):
    rng = random.Random(source)
    time.sleep(0.4 * source)
    for shard in range(8):
        with decoder:
            records = [bytes([shard]) * 16_000 for _ in range(rng.randint(1000, 1500))]
            last_record[source] = records[-1]
            del records
        time.sleep(0.25)
    finished.wait()


SOURCES = 15
decoder, finished, last_record = threading.Lock(), threading.Barrier(SOURCES), {}
readers = [threading.Thread(target=read, args=(source,)) for source in range(SOURCES)]
for reader in readers:
    reader.start()
for reader in readers:
    reader.join()
