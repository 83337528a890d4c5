"""A native helper returns a malloc'd string that its binding never frees, under heavy churn.
Kind: heap. Per step: exactly one unreachable 200 B block (a 208 B glibc chunk), among about
1,000 short-lived array buffers of 2 to 34 KB (about 18 MB per step)."""

import ctypes
import sys
import time

import numpy as np

libc = ctypes.CDLL(None)
libc.strdup.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
LABEL = b"x" * 199


def describe_op(leaky):
    text = libc.strdup(LABEL)  # @acquire
    length = len(ctypes.string_at(text))
    if not leaky:
        libc.free(text)
    return length


def main(leaky, steps):
    total = 0
    for _ in range(steps):
        scratch = [None] * 16
        for i in range(1000):
            scratch[i % 16] = np.empty(2048 + 32 * i, dtype=np.uint8)
        total += describe_op(leaky)
        time.sleep(0.004)
    print("described", total, "characters")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("leaky", "fixed"):
        sys.exit(f"usage: {sys.argv[0]} leaky|fixed [STEPS]")
    main(sys.argv[1] == "leaky", int(sys.argv[2]) if len(sys.argv) == 3 else 1000)
