"""Holds 300 descriptors and 200 MiB, idle until its input ends, and then releases them."""

import sys
import time

files = [open("/dev/null") for _ in range(300)]
data = bytearray(b"x") * (200 << 20)
print("holding", flush=True)
sys.stdin.read()
del files, data
time.sleep(0.5)
