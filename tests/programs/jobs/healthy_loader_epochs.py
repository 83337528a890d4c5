"""Healthy: 70 short epochs over a DataLoader with workers. Prints what /proc says the job holds."""

import os

import torch
from torch.utils.data import DataLoader, TensorDataset

loader = DataLoader(TensorDataset(torch.randn(192, 3, 24, 24)), batch_size=32, num_workers=2)
for epoch in range(70):
    for (x,) in loader:
        x.mean()
    if epoch % 10 == 9:
        with open("/proc/self/maps") as maps:
            print(
                "fds",
                len(os.listdir("/proc/self/fd")),
                "threads",
                len(os.listdir("/proc/self/task")),
                "shm mappings",
                maps.read().count("/dev/shm/"),
                flush=True,
            )
