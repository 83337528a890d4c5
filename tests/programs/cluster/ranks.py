"""One rank of a job. All ranks run the same lines, and only rank 1 keeps what it makes there.

usage: python ranks.py torch|mpi|alone
"""

import ctypes
import os
import sys
import time

STEPS = 300


def join_torch():
    import torch
    import torch.distributed as distributed

    distributed.init_process_group("gloo")
    total = torch.zeros(16)
    return (
        distributed.get_rank(),
        lambda: distributed.all_reduce(total),
        distributed.destroy_process_group,
    )


def join_mpi():
    """Through ctypes, so that the tests need no MPI compiler."""
    mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
    rank = ctypes.c_int()
    assert mpi.MPI_Init(None, None) == 0 and mpi.MPI_Comm_rank(world, ctypes.byref(rank)) == 0
    return rank.value, lambda: mpi.MPI_Barrier(world), mpi.MPI_Finalize


def join_alone():
    """Holds a segment that has the same name on every host."""
    path = f"/dev/shm/{os.environ['SHM_PREFIX']}_weights"
    segment = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)  # @segment
    os.ftruncate(segment, 4096)
    return int(os.environ["RANK"]), lambda: None, lambda: os.unlink(path)


rank, meet, leave = {"torch": join_torch, "mpi": join_mpi, "alone": join_alone}[sys.argv[1]]()
metrics = {}
for step in range(STEPS):
    metrics[step if rank == 1 else 0] = bytearray(128 * 1024)  # @blame
    meet()
    time.sleep(0.01)
leave()
