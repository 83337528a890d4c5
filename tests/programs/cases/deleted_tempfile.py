"""Checkpoints are staged through mkstemp; the path is removed but the descriptor is forgotten.
Kind: fd. Per step: 1 descriptor that pins a deleted 262,144 B file, unseen by ls and du.
No memory grows."""

import os
import sys
import tempfile
import time

WEIGHTS = b"\x02" * 262144


def stage_checkpoint(leaky):
    descriptor, path = tempfile.mkstemp(prefix="leakcase_")  # @acquire
    if not leaky:
        os.close(descriptor)
    with open(path, "wb") as out:
        out.write(WEIGHTS)
    os.remove(path)


def main(leaky, steps):
    for _ in range(steps):
        stage_checkpoint(leaky)
        time.sleep(0.025)
    print("staged", steps, "checkpoints")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("leaky", "fixed"):
        sys.exit(f"usage: {sys.argv[0]} leaky|fixed [STEPS]")
    main(sys.argv[1] == "leaky", int(sys.argv[2]) if len(sys.argv) == 3 else 200)
