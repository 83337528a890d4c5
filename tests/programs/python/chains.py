"""Leaks a block at the end of each of many call chains that share their outer frames.

Prints each chain's lines as the interpreter has them, outermost first, with 0 for a call through C.
"""

import ctypes
import json
import random
import sys

malloc = ctypes.CDLL(None).malloc
expected = []


def step(hops):
    # One line for every kind of hop, so that only the native frames tell some chains apart.
    return (hops[0] if hops else leak)(hops[1:])


def leak(_):
    malloc(expect(sys._getframe()))


def expect(frame):
    """Returns the size, so that the frame is at the line of its malloc."""
    lines = [0]
    while frame:
        hops = frame.f_locals.get("hops") if frame.f_code is step.__code__ else None
        lines += [0, frame.f_lineno] if hops and hops[0] is through_c else [frame.f_lineno]
        frame = frame.f_back
    expected.append(lines[::-1])
    return 10011


def through_function(hops):
    return step(hops)


def through_map(hops):
    return next(map(step, [hops]))


def through_generator(hops):
    return next(step(each) for each in [hops])


through_c = ctypes.PYFUNCTYPE(None, ctypes.py_object)(step)
KINDS = [step, through_c, through_function, through_map, through_generator]

chance = random.Random(1)
chain = []
for _ in range(1500):
    del chain[chance.randrange(max(len(chain) - 4, 0), len(chain) + 1) % 12 :]
    chain += chance.choices(KINDS[: chance.choice([2, 5])], k=chance.randrange(4))
    step(chain)
json.dump(expected, sys.stdout)
