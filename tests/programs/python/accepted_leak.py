"""usage: python accepted_leak.py STEPS KIB [beside|into_it]"""

import sys
import time


def train(steps, size):
    outputs, labels = [], []
    for step in range(steps):
        outputs.append(bytes([step % 256]) * size)  # @accepted
        if len(sys.argv) > 3:
            (labels if "beside" in sys.argv else outputs).append(bytes([step % 256]) * 16384)
        time.sleep(0.01)


train(int(sys.argv[1]), int(sys.argv[2]) << 10)
