"""A hook is registered at every step and never removed. Each makes the step slower, so memory
grows as the square root of time."""

import sys
import time

import torch

model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU())


class Probe:
    def __call__(self, module, inputs, output):
        self.activation = output.detach().clone()
        self.mean, self.std = output.mean().item(), output.std().item()


end = time.time() + 10
while time.time() < end:
    handle = model[0].register_forward_hook(Probe())  # BLAME
    with torch.no_grad():
        model(torch.randn(16, 3, 24, 24))
    if sys.argv[1] == "fixed":
        handle.remove()
