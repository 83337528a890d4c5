"""Keeps one of the two tensors of each batch, 256 KiB, until the function returns."""

import os
import time

import torch
from torch.utils.data import DataLoader, TensorDataset


def train():
    data = TensorDataset(torch.randn(8192).expand(1600, -1), torch.zeros(1600))
    seen = []
    for inputs, _ in DataLoader(data, batch_size=8, num_workers=2):  # @loader
        inputs.mean()
        seen.append(inputs)
        time.sleep(0.015)


train()
# On a busy machine PyTorch's exit handlers take long enough to count as further work.
os._exit(0)
