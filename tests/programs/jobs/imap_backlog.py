"""Pool.imap has no backpressure: workers encode faster than the one writer consumes, and results
pile up in the parent. It stops at a step limit; with a second argument `drain` it works through a
finite corpus."""

import multiprocessing
import sys
import threading
import time

import numpy as np


def encode(document):
    time.sleep(0.008)
    return np.random.default_rng(document).integers(0, 50000, 32768, dtype=np.int32)


def documents(count, room):
    for document in range(count):
        room.acquire()
        yield document


def main(fixed, drain):
    steps = 500
    room = threading.Semaphore(16 if fixed else 10**9)  # BLAME
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results = pool.imap(encode, documents(steps if drain else 3000, room))  # ACQUIRES
        for _, tokens in zip(range(steps), results):
            tokens.sum()
            time.sleep(0.012)
            room.release()
        room.release(3000)


main(sys.argv[1] == "fixed", "drain" in sys.argv[2:])
