"""No leak: loading the data set takes two thirds of a short job, and training then reads it."""

import time

import numpy as np

samples = []
for _ in range(400):
    samples.append(np.ones(50_000))
    time.sleep(0.012)
for step in range(200):
    np.stack(samples[2 * step : 2 * step + 2]).mean()
    time.sleep(0.012)
