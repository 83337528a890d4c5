"""Of three workers, one holds a fixed pool of files, one leaks files and one leaks memory."""

import multiprocessing
import os
import time


def opener():
    keep = []
    for _ in range(150):
        keep.append(open("/dev/null"))
        time.sleep(0.03)
    os._exit(0)


def pool():
    keep = [open("/dev/null") for _ in range(80)]  # noqa: F841 (This keeps the files open.)
    time.sleep(4.5)


def eater():
    keep = []
    for _ in range(150):
        keep.append(bytearray(b"x") * 400000)
        time.sleep(0.03)
    os._exit(0)


if __name__ == "__main__":
    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=target) for target in (pool, opener, eater)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
