"""Trains with DataLoader workers that restart each epoch. In its twelfth it waits for a line."""

import sys

import torch
from torch.utils.data import DataLoader, TensorDataset

data = TensorDataset(torch.randn(4096, 4096), torch.randn(4096, 1))
model = torch.nn.Linear(4096, 1)
for epoch in range(13):
    for number, (inputs, targets) in enumerate(DataLoader(data, batch_size=256, num_workers=2)):
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        if (epoch, number) == (11, 5):
            print("waiting", flush=True)
            sys.stdin.readline()
