"""A container with a maximum length, which it is far from. usage: bounded.py HOLDER LENGTH"""

import collections
import functools
import queue
import sys

from pace import steps

length = int(sys.argv[2])
buffer, waiting = collections.deque(maxlen=length), queue.Queue(length)


@functools.lru_cache(maxsize=length)
def cached(step):
    return bytearray(50_000)


for step in steps():
    if sys.argv[1] == "deque":
        buffer.append(bytearray(50_000))
    elif sys.argv[1] == "queue":
        waiting.put(bytearray(50_000))
    else:
        cached(step)
