"""Lightning fits a small convolutional network. Two loader workers start anew in each epoch.

usage: python lightning_fit.py EPOCHS
"""

import sys

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

SAMPLES, CLASSES, CHANNELS = 3200, 10, 16


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, CHANNELS, 3)
        self.second = nn.Conv2d(CHANNELS, CHANNELS, 3)
        self.pool = nn.AdaptiveAvgPool2d(4)
        self.head = nn.Linear(CHANNELS * 4 * 4, CLASSES)

    def training_step(self, batch, _):
        images, labels = batch
        features = self.pool(self.second(self.first(images).relu()).relu())
        loss = nn.functional.cross_entropy(self.head(features.flatten(1)), labels)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


torch.manual_seed(0)
samples = TensorDataset(torch.randn(SAMPLES, 3, 24, 24), torch.randint(CLASSES, (SAMPLES,)))
quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
trainer = lightning.Trainer(accelerator="cpu", max_epochs=int(sys.argv[1]), **quiet)
trainer.fit(Classifier(), DataLoader(samples, batch_size=32, num_workers=2))
