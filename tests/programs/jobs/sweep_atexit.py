"""Each trial's run registers its own close() with atexit, which keeps the run, its model and its
optimizer."""

import atexit
import sys
import time

import torch
import torch.nn as nn


class Run:
    def __init__(self, rate):
        self.model = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 256))
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=rate)
        self.open = True
        atexit.register(self.close)

    def fit(self, data):
        for batch in data.split(32):
            loss = nn.functional.mse_loss(self.model(batch), batch)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            time.sleep(0.01)
        return loss.item()

    def close(self):
        self.open = False
        if sys.argv[1] == "fixed":
            atexit.unregister(self.close)  # BLAME


data, scores = torch.randn(256, 256), {}
for trial in range(60):
    run = Run(rate=0.002 * (trial + 1))
    scores[trial] = run.fit(data)
    run.close()
print("best trial", min(scores, key=scores.get))
