"""Eight forked children share their parent's 200 MiB. Prints the PSS of all nine processes."""

import os
import time

data = bytearray(b"x") * (200 << 20)


def pss(pid):
    lines = [line for line in open(f"/proc/{pid}/smaps_rollup") if line.startswith("Pss:")]
    return int(lines[0].split()[1])


children = []
for _ in range(8):
    pid = os.fork()
    if pid == 0:
        for _ in range(80):
            scratch = bytearray(10000)
            time.sleep(0.04)
        os._exit(0)
    children.append(pid)
for _ in range(40):
    scratch = bytearray(10000)
    time.sleep(0.04)
print("total PSS MiB", sum(map(pss, children + [os.getpid()])) // 1024)
for pid in children:
    os.waitpid(pid, 0)
