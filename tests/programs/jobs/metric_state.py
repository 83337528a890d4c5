"""A metric that doubles as the loss adds each score to its state, graph and all, and the graph's
small nodes pin freed activations."""

import sys

import torch
import torch.nn as nn


class SoftDice:
    def __init__(self):
        self.score_sum, self.batches = torch.zeros(()), 0

    def __call__(self, logits, mask):
        probs = logits.sigmoid()
        score = 2 * (probs * mask).sum() / (probs.sum() + mask.sum())
        summand = score if sys.argv[1] == "leaky" else score.detach()  # BLAME
        self.score_sum = self.score_sum + summand
        self.batches += 1
        return score

    def compute(self):
        return self.score_sum.item() / self.batches


torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(1, 8, 3, padding=1),
    nn.ReLU(),
    nn.Conv2d(8, 8, 3, padding=1),
    nn.ReLU(),
    nn.Conv2d(8, 1, 1),
)
optimizer, dice = torch.optim.SGD(model.parameters(), lr=0.01), SoftDice()
for _ in range(1000):
    scans = torch.randn(4, 1, 96, 96)
    loss = 1 - dice(model(scans), (scans > 0).float())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"dice {dice.compute():.3f}")
