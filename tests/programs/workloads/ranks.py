"""A healthy job of 8 ranks with 8 loader workers each, which mostly wait, as they would for a GPU.

usage: python ranks.py SECONDS
"""

import multiprocessing
import os
import sys
import time

import torch
from torch.utils.data import DataLoader, TensorDataset


def train(rank, end):
    os.environ["RANK"] = str(rank)
    model = torch.nn.Linear(256, 1)
    loader = DataLoader(TensorDataset(torch.randn(4800, 256)), batch_size=16, num_workers=8)
    while True:
        for (batch,) in loader:
            model(batch).sum().backward()
            time.sleep(0.5)
            if time.time() > end:
                return


torch.set_num_threads(1)
end = time.time() + float(sys.argv[1])
ranks = [multiprocessing.Process(target=train, args=(rank, end)) for rank in range(8)]
for each in ranks:
    each.start()
for each in ranks:
    each.join()
