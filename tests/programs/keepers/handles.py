"""Holders of everything but heap blocks."""

import mmap
import os
import socket
import threading
from multiprocessing import shared_memory

from pace import steps

files, sockets, maps, segments, threads = [], {}, [], [], []
done = threading.Event()
threading.stack_size(1 << 17)
for step in steps(0.04, most=200):
    files.append(open(os.devnull))  # noqa: SIM115  # @file
    sockets[step] = socket.socket(socket.AF_UNIX)  # @socket
    maps.append(mmap.mmap(-1, 1 << 16, mmap.MAP_PRIVATE))  # @mapping
    name = f"{os.environ['SHM_PREFIX']}_{step}"
    segments.append(shared_memory.SharedMemory(name, create=True, size=1 << 16))  # @segment
    segments[-1].unlink()
    threads.append(threading.Thread(target=done.wait))
    threads[-1].start()  # @thread
done.set()
