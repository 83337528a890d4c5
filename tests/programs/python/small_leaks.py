"""Keeps small objects at two lines, while a third makes many more and drops them."""

import time

names, pairs = [], []
for step in range(600):
    scratch = [(step, str(index)) for index in range(2000)]
    names.extend(f"{step:0200}-{index}" for index in range(40))  # @long
    pairs.extend((step * 1.5, index * 2.5) for index in range(150))  # @pairs
    time.sleep(0.004)
