"""Takes blocks from malloc 200 Python frames down, and comes back up after every 50.

usage: python deep_stack.py [BLOCKS]
"""

import sys


def descend(depth):
    if depth:
        return descend(depth - 1)
    # Too large for pymalloc.
    return sum(len(bytes(1000 + size)) for size in range(50))


print(sum(descend(200) for _ in range(int(sys.argv[1]) // 50 if len(sys.argv) > 1 else 100_000)))
