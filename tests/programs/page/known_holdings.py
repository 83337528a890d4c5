"""Two ranks whose holdings are known. Rank 0 holds 80 descriptors and 96 MiB for the middle of
its life, and only waits meanwhile. Rank 1 keeps 1 MiB a step under a deep stack, and is killed.
"""

import copy
import os
import signal
import subprocess
import sys
import time


class Deep:
    """Each level has the standard library's frames, and only the middle one has a line of ours."""

    def __deepcopy__(self, memo):
        kept.append(bytearray(b"x") * (1 << 20))  # @leak


class Middle:
    def __deepcopy__(self, memo):
        return copy.deepcopy(nested(Deep()))  # @middle


def nested(value):
    for _ in range(50):
        value = [value]
    return value


kept = []
rank = os.environ.get("RANK")
if rank is None:
    ranks = [
        subprocess.Popen([sys.executable, __file__], env={**os.environ, "RANK": each})
        for each in "01"
    ]
    sys.exit(min(each.wait() for each in ranks) != 0)
elif rank == "0":
    time.sleep(1)
    files = [os.open(os.devnull, os.O_RDONLY) for _ in range(80)]
    block = bytearray(b"x") * (96 << 20)  # @block
    time.sleep(2)
    del block
    for file in files:
        os.close(file)
    time.sleep(1)
else:
    for _ in range(64):
        copy.deepcopy(nested(Middle()))
        time.sleep(0.06)
    os.kill(os.getpid(), signal.SIGKILL)
