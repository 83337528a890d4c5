"""Holds 300 descriptors and 200 MiB through four idle seconds, and then releases them."""

import time

files = [open("/dev/null") for _ in range(300)]
data = bytearray(b"x") * (200 << 20)
time.sleep(4)
del files, data
time.sleep(0.5)
