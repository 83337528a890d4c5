"""Each batch of embeddings is assigned to its nearest centre. cdist never releases the array that
it is given."""

import time

import numpy as np
from scipy.spatial.distance import cdist

rng = np.random.default_rng(0)
centres = rng.standard_normal((8, 256))


def embed(size):
    return rng.standard_normal((size, 256))


counts = np.zeros(len(centres), dtype=int)
for _ in range(500):
    batch = embed(128)
    distances = cdist(batch, centres)
    counts += np.bincount(distances.argmin(axis=1), minlength=len(centres))
    time.sleep(0.01)
print(counts.sum())
