"""No leak. The curve is that of train_then_evaluate.py, but what rises is the data set, and
training comes after."""

import time

import torch

samples = []
for _ in range(400):
    samples.append(torch.randn(192, 1024))
    time.sleep(0.012)
model = torch.nn.Linear(1024, 1024)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for batch in samples:
    model(batch).square().mean().backward()
    optimizer.step(), optimizer.zero_grad()
