"""A job of two ranks under a real launcher. Each rank writes down its true number and its pid.

usage: python launched.py spawn|spawn-and-set|lightning|accelerate|torchrun|slurm
"""

import os
import signal
import sys
import time
from pathlib import Path

KEPT = []


def step(rank):
    block = bytearray(256 * 1024)  # @blame
    if rank == 1:
        KEPT.append(block)
    time.sleep(0.01)


def work(rank):
    """For 2 s, and then for as long as the test keeps a file there."""
    Path(f"rank-{rank}.pid").write_text(str(os.getpid()))
    until = time.monotonic() + 2
    while time.monotonic() < until or Path("go-on").exists():
        step(rank)


def set_and_work(rank):
    os.environ["RANK"] = str(rank)
    work(rank)


def spawn(worker):
    import torch.multiprocessing

    torch.multiprocessing.spawn(worker, nprocs=2)


def lightning():
    from lightning.fabric import Fabric

    fabric = Fabric(accelerator="cpu", devices=2, strategy="ddp")
    fabric.launch()
    work(fabric.global_rank)
    fabric.barrier()


def slurm():
    """Goes on until it has had a signal, and for long enough after that to notice a second."""
    rank, signals = int(os.environ["SLURM_PROCID"]), []
    signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))
    work(rank)
    Path(f"rank-{rank}.waits").touch()
    while not signals:
        step(rank)
    time.sleep(0.3)
    Path(f"rank-{rank}.signals").write_text(str(len(signals)))


if __name__ == "__main__":
    {
        "spawn": lambda: spawn(work),
        "spawn-and-set": lambda: spawn(set_and_work),
        "lightning": lightning,
        "accelerate": lambda: work(int(os.environ["RANK"])),
        "torchrun": lambda: work(int(os.environ["RANK"])),
        "slurm": slurm,
    }[sys.argv[1]]()
