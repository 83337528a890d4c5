"""A compiled model starts with a cold cache, and a metric keeps each step's output. It is then
evaluated and saved."""

# ruff: noqa: E402

import os
import sys
import tempfile

LEAKY = sys.argv[1] == "leaky"
work = tempfile.TemporaryDirectory()
tempfile.tempdir = os.environ["TMPDIR"] = work.name  # precompiled headers go here
os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{work.name}/inductor"
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Spread:
    def __init__(self):
        self.outputs = []

    def update(self, output):
        self.outputs.append(output.detach() if LEAKY else output.std().item())  # BLAME


def main():
    torch.manual_seed(0)
    data = TensorDataset(torch.randn(128 * 100, 512))
    model = nn.Sequential(nn.Linear(512, 128), nn.GELU(), nn.Linear(128, 512))
    compiled, optimizer, spread = (
        torch.compile(model),
        torch.optim.AdamW(model.parameters()),
        Spread(),
    )
    print("loaded", flush=True)
    for epoch in range(10):
        for (x,) in DataLoader(data, batch_size=128, shuffle=True):
            output = compiled(x)
            loss = nn.functional.mse_loss(output, x)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            spread.update(output)
        print("epoch", epoch, loss.item(), flush=True)
    print("trained", len(spread.outputs), "steps", flush=True)
    with torch.no_grad():
        for noise in torch.linspace(0, 1, 24):
            error = sum(
                nn.functional.mse_loss(model(x + noise * torch.randn_like(x)), x).item()
                for (x,) in DataLoader(data, 128)
            )
    torch.save(model.state_dict(), f"{work.name}/model.pt")
    print("error", error / 100, flush=True)


with work:
    main()
