"""Keeps the outputs of a function that Inductor has compiled."""

import time

import torch

forward = torch.compile(lambda batch: torch.sin(batch) + 1)
batch, outputs = torch.ones(1 << 16), []
started = time.monotonic()
forward(batch)
until = time.monotonic() + max(time.monotonic() - started, 10)
while time.monotonic() < until:
    outputs.append(forward(batch))
    time.sleep(0.03)
