"""Forked loader workers read a list of Python objects; reference count writes unshare its pages.
Kind: none (nothing is allocated). Per step: 1,000 records of 448 B, about 448,000 B, become
Private_Dirty in a worker while its RSS stays flat. Bounded by dataset size, which scales with
STEPS."""

import sys
import time

import numpy as np
from torch.utils.data import DataLoader, Dataset

PER_BATCH = 1000


class Captions(Dataset):
    def __init__(self, batches, leaky):
        self.batches = batches
        if leaky:
            self.records = [b"%0415d" % i for i in range(batches * PER_BATCH)]  # @holder
        else:
            self.records = np.full(batches * PER_BATCH, b"0" * 415, dtype="S415")

    def __len__(self):
        return self.batches

    def __getitem__(self, index):
        start = index * PER_BATCH
        return sum(len(self.records[i]) for i in range(start, start + PER_BATCH))


def main(leaky, steps):
    loader = DataLoader(
        Captions(steps, leaky), batch_size=None, num_workers=2, multiprocessing_context="fork"
    )
    total = 0
    for characters in loader:
        total += characters
        time.sleep(0.015)
    print("read", total, "characters")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("leaky", "fixed"):
        sys.exit(f"usage: {sys.argv[0]} leaky|fixed [STEPS]")
    main(sys.argv[1] == "leaky", int(sys.argv[2]) if len(sys.argv) == 3 else 200)
