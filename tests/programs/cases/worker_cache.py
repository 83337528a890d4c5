"""A dataset memoises every decoded sample inside its forked worker; the parent stays flat.
Kind: heap, in the worker only. Per step: one 262,144 B array.
The worker ends through os._exit, so no exit handler runs in the process that leaks."""

import sys
import time

import numpy as np
from torch.utils.data import DataLoader, Dataset


class Clips(Dataset):
    def __init__(self, count, leaky):
        self.count, self.leaky, self.decoded = count, leaky, {}

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        if not self.leaky:
            self.decoded.clear()
        if index not in self.decoded:
            self.decoded[index] = np.full(65536, index, dtype=np.float32)  # @acquire
        return float(self.decoded[index].mean())


def main(leaky, steps):
    loader = DataLoader(
        Clips(steps, leaky), batch_size=None, num_workers=1, multiprocessing_context="fork"
    )
    total = 0.0
    for level in loader:
        total += level
        time.sleep(0.015)
    print("level", total)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("leaky", "fixed"):
        sys.exit(f"usage: {sys.argv[0]} leaky|fixed [STEPS]")
    main(sys.argv[1] == "leaky", int(sys.argv[2]) if len(sys.argv) == 3 else 200)
