"""Each loss is appended after backward(), and what is left of its graph pins the holes that freed
activations leave."""

import random
import sys

import torch
import torch.nn as nn

random.seed(0)
torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(32, 2, 64, dropout=0.0, batch_first=True)
model = nn.Sequential(nn.Embedding(1000, 32), layer, nn.Linear(32, 1000))
optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.01), []
for _ in range(1200):
    tokens = torch.randint(1000, (8, random.randint(24, 96)))
    loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss if sys.argv[1] == "leaky" else loss.item())  # BLAME
print(f"mean loss {sum(losses) / len(losses):.3f}")
