"""Two ranks, of which the second keeps 64 KiB a step, until standard input ends."""

import os
import select
import subprocess
import sys

if "RANK" not in os.environ:
    ranks = [
        subprocess.Popen([sys.executable, __file__], env={**os.environ, "RANK": rank})
        for rank in "01"
    ]
    print("started", flush=True)
    sys.exit(max(rank.wait() for rank in ranks))

history = []
while not select.select([sys.stdin], [], [], 0.02)[0]:
    sample = bytearray(64 * 1024)  # @sample
    if os.environ["RANK"] == "1":
        history.append(sample)
