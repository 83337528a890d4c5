"""A smoke test of 300 steps that takes well under a second, and keeps 300 MiB."""

import sys

kept = []
for step in range(300):
    block = b"x" * (2**20 + step)
    if sys.argv[1] == "leaky":
        kept.append(block)  # BLAME
