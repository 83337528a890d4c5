"""Copies samples of random shape, so that few stacks repeat.

usage: python new_stacks.py SAMPLES [PAUSE]
"""

import copy
import random
import sys
import time

SHAPES = [lambda inner: [inner], lambda inner: {"field": inner}, lambda inner: (inner, [])]

random.seed(0)
for _ in range(int(sys.argv[1])):
    sample = bytearray(1000)
    for wrap in random.choices(SHAPES, k=20):
        sample = wrap(sample)
    copy.deepcopy(sample)
    if sys.argv[2:]:
        time.sleep(float(sys.argv[2]))
