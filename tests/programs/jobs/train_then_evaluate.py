"""Training keeps every step's activations. An evaluation that does not leak then takes half of the
run."""

import sys
import time

import torch

model = torch.nn.Sequential(
    torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1024)
)
optimizer, probes = torch.optim.SGD(model.parameters(), lr=0.01), []
started = time.monotonic()
for _ in range(400):
    features = model(torch.randn(192, 256))
    features.square().mean().backward()
    optimizer.step(), optimizer.zero_grad()
    if sys.argv[1] == "leaky":
        probes.append(features.detach())  # BLAME
until = 2 * time.monotonic() - started
with torch.no_grad():
    while time.monotonic() < until:
        model(torch.randn(192, 256)).argmax(1)
