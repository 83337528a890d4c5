"""A cache fills for 13 s, and its loop then acquires nothing more. It ends at end of input."""

import os
import select
import sys
import time

cache = {}
start = time.monotonic()
while not select.select([sys.stdin], [], [], 0.01)[0]:
    key = int((time.monotonic() - start) * 50)
    if key < 650 and key not in cache:
        cache[key] = os.urandom(65536)  # @entry
