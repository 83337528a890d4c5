"""Fills a cache at a steady pace for 4 s, and goes on for a good while after that."""

import time

cache = {}
for step in range(800):
    cache[step % 200] = bytearray(256 * 1024)
    time.sleep(0.02)
