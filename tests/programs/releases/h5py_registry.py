"""A dataset opens its file for each sample and closes it. h5py's registry keeps an entry for each
dead object."""

import tempfile

import h5py
import numpy as np


def load(path, index):
    with h5py.File(path, "r") as file:
        return file["samples"][index % 100]


with tempfile.TemporaryDirectory() as folder:
    path = f"{folder}/train.h5"
    with h5py.File(path, "w") as out:
        out["samples"] = np.ones((100, 16))
    total = 0.0
    for index in range(20_000):
        total += load(path, index).sum()
print(total)
