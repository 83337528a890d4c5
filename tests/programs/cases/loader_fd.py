"""The parent keeps label tensors from a DataLoader worker (file_descriptor sharing strategy).
Kind: fd. Per step: 1 descriptor and 1 mapping of an already unlinked 65,536 B /dev/shm segment.
The worker creates the segment; the parent receives the descriptor over a Unix socket."""

import sys
import time

import torch
from torch.utils.data import DataLoader, Dataset


class Masks(Dataset):
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return torch.full((4096,), float(index))


def main(leaky, steps):
    torch.set_num_threads(1)
    torch.multiprocessing.set_sharing_strategy("file_descriptor")
    loader = DataLoader(
        Masks(4 * steps), batch_size=4, num_workers=1, multiprocessing_context="fork"
    )
    seen = []
    for labels in loader:  # @acquire
        if leaky:
            seen.append(labels)  # @holder
        else:
            seen.append(labels.mean().item())
        time.sleep(0.015)
    print("saw", len(seen), "batches")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("leaky", "fixed"):
        sys.exit(f"usage: {sys.argv[0]} leaky|fixed [STEPS]")
    main(sys.argv[1] == "leaky", int(sys.argv[2]) if len(sys.argv) == 3 else 200)
