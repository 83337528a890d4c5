"""Validation losses are stored as tensors, so each one keeps its graph and saved activations.
Kind: heap. Per step: two 128x512 float32 activations (524,288 B) plus about 7 KB of graph nodes.
The memory is allocated by the forward pass; the line at fault only holds on to it."""

import sys
import time

import torch


def main(leaky, steps):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    first, second = torch.nn.Linear(64, 512), torch.nn.Linear(512, 512)
    batch = torch.randn(128, 64)
    history = []
    for _ in range(steps):
        loss = second(first(batch).tanh()).tanh().mean()  # @acquire
        if leaky:
            history.append(loss)  # @holder
        else:
            history.append(loss.item())
        time.sleep(0.015)
    print("validated", len(history), "batches")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("leaky", "fixed"):
        sys.exit(f"usage: {sys.argv[0]} leaky|fixed [STEPS]")
    main(sys.argv[1] == "leaky", int(sys.argv[2]) if len(sys.argv) == 3 else 200)
