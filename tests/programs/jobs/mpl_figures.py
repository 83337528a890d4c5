"""Figures are never closed. Closed ones wait in a cycle of matplotlib's own, which the user
cannot fix."""

import io
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np

matplotlib.use("Agg")

for _ in range(80):
    fig, ax = plt.subplots()  # BLAME
    ax.plot(np.random.randn(200))
    fig.savefig(io.BytesIO(), format="png")
    if sys.argv[1] == "fixed":
        plt.close(fig)
