"""A master builds two shared-memory inputs per step, and two forked workers attach to them by name.

Every process keeps a registry of inputs, so `del` frees nothing. Leaks per step: 2 named objects
of 256 KiB, each mapped by 3 processes. The names stay in /dev/shm after the job has ended.
usage: python shared_inputs.py leaky|fixed [STEPS]
"""

import _posixshmem
import mmap
import multiprocessing
import os
import sys
import time

PREFIX = os.environ.get("SHM_PREFIX", "leakcase")
SIZE = 256 * 1024
registry = {}


def attach(name, flags=0):
    fd = _posixshmem.shm_open(name, os.O_RDWR | flags, 0o600)  # @blame
    if flags:
        os.ftruncate(fd, SIZE)
    registry[name] = mmap.mmap(fd, SIZE)  # @blame
    os.close(fd)


def worker(pipe):
    for order, name in iter(pipe.recv, None):
        if order == "attach":
            attach(name)
        else:
            registry.pop(name).close()
        pipe.send("done")


def tell_workers(order, name):
    for pipe in pipes:
        pipe.send((order, name))
        pipe.recv()


def build_input(number):
    name = f"/{PREFIX}_{os.getpid()}_data_{number}_0"
    attach(name, os.O_CREAT | os.O_EXCL)
    registry[name].write(b"x" * SIZE)
    tell_workers("attach", name)
    return name


def free_input(name):
    tell_workers("free", name)
    registry.pop(name).close()
    _posixshmem.shm_unlink(name)


context = multiprocessing.get_context("fork")
pipes, workers = [], []
for _ in range(2):
    ours, theirs = context.Pipe()
    pipes.append(ours)
    workers.append(context.Process(target=worker, args=(theirs,)))
    workers[-1].start()
for step in range(int(sys.argv[2]) if len(sys.argv) > 2 else 200):
    inputs = [build_input(2 * step + i) for i in range(2)]
    time.sleep(0.02)
    if sys.argv[1] == "fixed":
        for name in inputs:
            free_input(name)
    del inputs
for pipe, process in zip(pipes, workers):
    pipe.send(None)
    process.join()
