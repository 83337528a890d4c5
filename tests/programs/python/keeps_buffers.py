"""Leaks for a second and a half. The interpreter frees it all as it stops."""

import time

kept = []
for _ in range(150):
    kept.append(bytearray(200_000))  # @leak
    time.sleep(0.01)
