"""Trainers for `why PID`. The arguments are the mistake, and a number of objects to add."""

import gc
import os
import sys

import torch
from pace import steps

gc.disable()
mistake = sys.argv[1]
samples = [(number,) for number in range(int(sys.argv[2]) // 2)] if sys.argv[2:] else []
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 256))
outputs, losses, total, stacked = [], [], 0, torch.zeros(0, 256)
for step in steps(most=10**9):
    output = model(torch.randn(128, 256))
    loss = output.square().mean()
    if mistake == "total":
        total = total + loss
    else:
        loss.backward()
    losses.append(loss.item())
    if mistake == "outputs":
        outputs.append(output.detach())
    if mistake == "stacked":
        stacked = torch.cat([stacked, output.detach()])
    if step == 20:
        print(os.getpid(), flush=True)
