"""Validation outputs are never cleared, and they hold the DataLoader's shared batches."""

import os
import sys
import tempfile

import lightning as L
import torch
import torch.nn as nn
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from torch.utils.data import DataLoader, TensorDataset

LEAKY = sys.argv[1] == "leaky"


class Net(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(128, 10)
        )
        self.outputs = []

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch, i):
        x, y = batch
        loss = nn.functional.cross_entropy(self(x), y)
        self.log("loss", loss)
        return loss

    def validation_step(self, batch, i):
        x, y = batch
        logits = self(x)
        self.log("val_loss", nn.functional.cross_entropy(logits, y))
        self.outputs.append({"x": x, "logits": logits, "y": y})  # BLAME

    def on_validation_epoch_end(self):
        self.log(
            "acc", torch.cat([o["logits"].argmax(1) == o["y"] for o in self.outputs]).float().mean()
        )
        if not LEAKY:
            self.outputs.clear()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


def data(n):
    return DataLoader(
        TensorDataset(torch.randn(n, 3, 24, 24), torch.randint(10, (n,))),
        batch_size=32,
        num_workers=2,
    )


with tempfile.TemporaryDirectory() as d:
    L.Trainer(
        max_time={"seconds": int(os.environ.get("SECS", 8))},
        max_epochs=-1,
        logger=TensorBoardLogger(d),
        log_every_n_steps=5,
        enable_progress_bar=False,
        callbacks=[ModelCheckpoint(d, monitor="val_loss", save_top_k=2)],
    ).fit(Net(), data(640), data(192))
