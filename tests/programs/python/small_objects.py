"""Keeps 5,000 objects that are too small to reach malloc, and ends without freeing them."""

import os

kept = [None] * 5000
for index in range(5000):
    kept[index] = bytes(200)  # @objects
os._exit(0)
