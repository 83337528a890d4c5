"""A worker thread keeps 20 MiB of results beside 1.2 GiB of weights that never change."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

weights, scores = np.ones(150_000_000), []


def score(request):
    row = weights[request : request + 4096] * 2
    if sys.argv[1] == "leaky":
        scores.append(row)  # BLAME


with ThreadPoolExecutor(1) as pool:
    for request in range(640):
        pool.submit(score, request).result()
        time.sleep(0.004 if request % 200 < 120 else 0.02)
