"""Clips come shortest first, and a tiny result shrunk in place sits behind each freed clip buffer,
so glibc can neither reuse the hole (the next clip is longer) nor trim it.
Kind: none. Per step: live heap grows by about 160 B in both variants, while free-but-held heap
and RSS grow by 1,048,576 + 64 x step bytes. Specific to glibc malloc (measured on 2.36)."""

import sys
import time

import numpy as np


def encode(length, leaky):
    clip = np.ones(length, dtype=np.uint8)
    code = np.empty(length, dtype=np.uint8)
    code[:64] = clip[:64]
    if not leaky:
        return code[:64].copy()
    code.resize(64, refcheck=False)  # @holder
    return code


def main(leaky, steps):
    # Freeing one big block, as loading a checkpoint does, raises glibc's mmap threshold.
    np.empty(16 << 20, dtype=np.uint8)
    codes = []
    for step in range(steps):
        codes.append(encode(1048576 + 64 * step, leaky))
        time.sleep(0.025)
    print("encoded", len(codes), "clips")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("leaky", "fixed"):
        sys.exit(f"usage: {sys.argv[0]} leaky|fixed [STEPS]")
    main(sys.argv[1] == "leaky", int(sys.argv[2]) if len(sys.argv) == 3 else 200)
