"""Keeps the addresses of 100 blocks as ints, loses 100 others, and ends without freeing any."""

import ctypes
import os

malloc = ctypes.CDLL(None).malloc
malloc.restype = ctypes.c_void_p
kept = []
for _ in range(100):
    kept.append(malloc(1000))
    malloc(1000)  # @lost
os._exit(0)
