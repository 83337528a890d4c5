"""A small training job with two leaks, for scripts/quickstart to trace.

A loader process passes batches through shared memory, and the trainer never closes them. The
loader also caches every sample for ever. It runs for about four seconds.
"""

from __future__ import annotations

import mmap
import multiprocessing
import os
import time
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle

STEPS = 200
BATCH_BYTES = 256 * 1024

decoded: dict[int, bytes] = {}


def decode(index: int) -> bytes:
    if index not in decoded:
        decoded[index] = os.urandom(BATCH_BYTES)
    return decoded[index]


def load(trainer: Connection) -> None:
    for index in range(STEPS):
        # A memfd has no name in /dev/shm, so the example leaves nothing behind.
        batch = os.memfd_create(f"batch_{index}")
        os.ftruncate(batch, BATCH_BYTES)
        os.write(batch, decode(index))
        send_handle(trainer, batch, os.getppid())
        os.close(batch)
        trainer.recv()


def train(loader: Connection) -> None:
    checksum = 0
    for _ in range(STEPS):
        batch = recv_handle(loader)
        with mmap.mmap(batch, BATCH_BYTES) as samples:
            checksum += samples[0]
        time.sleep(0.02)
        loader.send("next")
    print(f"trained on {STEPS} batches, checksum {checksum}")


def main() -> None:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    loader = context.Process(target=load, args=(theirs,))
    loader.start()
    train(ours)
    loader.join()


if __name__ == "__main__":
    main()
