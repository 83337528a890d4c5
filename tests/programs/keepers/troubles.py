"""Leaks, and makes a look hard in the way that the argument names."""

import ctypes
import mmap
import os
import sys

from pace import steps

scenario = sys.argv[1]
if scenario == "refuses":
    ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
if scenario == "huge":
    crowd = [[number] for number in range(1000, 12_500_000)]
if scenario == "shared":
    untouched = mmap.mmap(-1, 1 << 28)
    view = (ctypes.c_char * len(untouched)).from_buffer(untouched)
print(os.getpid(), flush=True)

kept = {"far": [[[[]]]]}
for step in steps():
    kept["far"][0][0][0].append(bytearray(50_000))  # @leaks
    if scenario == "churns":
        maps = [mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE) for _ in range(8)]
        lists = [list(range(step % 2000)) for _ in range(50)]
        os.wait() if os.fork() else os._exit(0)
