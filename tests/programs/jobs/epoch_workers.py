"""The Dataset keeps each sample that it returns. Its workers end with the epoch, so only a real
epoch would kill them."""

import sys
import time

import torch


class Clips(torch.utils.data.Dataset):
    def __init__(self):
        self.recent = []

    def __len__(self):
        return 400

    def __getitem__(self, index):
        clip = torch.randn(200_000)
        if sys.argv[1] == "leaky":
            self.recent.append(clip)  # BLAME
        time.sleep(0.008)
        return clip[:64].clone()


model = torch.nn.Linear(64, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(5):
    for batch in torch.utils.data.DataLoader(Clips(), batch_size=8, num_workers=2):
        model(batch).square().mean().backward()
        optimizer.step(), optimizer.zero_grad()
