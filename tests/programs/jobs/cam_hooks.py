"""Each saliency object registers a bound method as a forward hook and never removes it,
so the model keeps every such object, and the activation that it last copied."""

import sys
import time

import torch
from torch import nn


class Saliency:
    def __init__(self, model, layer):
        self.model, self.activation, self.wanted = model, None, False
        self.handle = layer.register_forward_hook(self.remember)

    def remember(self, module, inputs, output):
        if self.wanted:
            self.activation = output.detach()

    def __call__(self, image):
        self.wanted = True
        self.model(image)  # ACQUIRES
        self.wanted = False
        return self.activation.mean(1)


def main(fixed):
    torch.set_num_threads(1)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    ).eval()
    for _ in range(300):
        saliency = Saliency(model, model[2])
        saliency(torch.randn(1, 3, 56, 56)).max().item()
        if fixed:
            saliency.handle.remove()  # BLAME
        time.sleep(0.015)


main(sys.argv[1] == "fixed")
