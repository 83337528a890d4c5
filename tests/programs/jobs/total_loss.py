"""Summing the losses as tensors keeps every step's graph."""

import sys
import time

import torch
import torch.nn as nn

model = nn.Sequential(
    nn.Conv2d(3, 8, 3),
    nn.BatchNorm2d(8),
    nn.ReLU(),
    nn.Conv2d(8, 8, 3),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(4),
    nn.Flatten(),
    nn.Linear(128, 10),
)
total, end = 0, time.time() + 8
while time.time() < end:
    loss = nn.functional.cross_entropy(model(torch.randn(4, 3, 12, 12)), torch.randint(10, (4,)))
    model.zero_grad()
    loss.backward()
    total += loss if sys.argv[1] == "leaky" else loss.item()  # BLAME
