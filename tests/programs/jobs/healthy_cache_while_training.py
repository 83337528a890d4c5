"""No leak. The first of four epochs fills a cache of decoded samples, and the same loop goes on
using it."""

import torch

model, decoded = torch.nn.Linear(1024, 512), {}
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(4):
    for index in range(300):
        if index not in decoded:
            decoded[index] = torch.randn(192, 1024)
        model(decoded[index]).square().mean().backward()
        optimizer.step(), optimizer.zero_grad()
