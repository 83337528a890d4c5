"""Healthy: outputs and open shard files pile up during a 40-step epoch and go when it ends.
Kind: none. Per step: +1,048,576 B and +1 descriptor inside an epoch, 0 across epochs.
The default run stops half-way up a tooth, so comparing its start with its end misleads."""

import os
import sys
import time

import numpy as np


def main(steps):
    outputs, shards = [], []
    for step in range(steps):
        if step % 40 == 0:
            outputs.clear()
            while shards:
                shards.pop().close()
        outputs.append(np.full(262144, step, dtype=np.float32))
        shards.append(open(os.devnull, "rb"))
        time.sleep(0.025)
    print("stopped", len(outputs), "steps into an epoch")


if __name__ == "__main__":
    # leaky|fixed is accepted so that one runner fits every case; both behave the same.
    main(int(sys.argv[2]) if len(sys.argv) > 2 else 220)
