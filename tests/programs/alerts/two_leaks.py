"""Two lines leak into similar lists, one later than the other. It ends at end of input."""

import os
import select
import sys
import time

logs = {"outputs": [], "errors": []}
start = time.monotonic()
while not select.select([sys.stdin], [], [], 0.04)[0]:
    logs["outputs"].append(os.urandom(65536))  # @first
    if (age := time.monotonic() - start) > 4:
        logs["errors"].append(f"{age:32768}")  # @second
