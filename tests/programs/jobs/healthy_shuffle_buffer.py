"""No leak: a shuffle buffer, which is a plain list, fills for the first half of the run and then
stays level."""

import random
import time

import numpy as np


def examples(count):
    rng = np.random.default_rng(0)
    for index in range(count):
        if index % 4 == 0:
            time.sleep(0.008)
        yield rng.random((160, 120), dtype=np.float32)


def shuffled(stream, size):
    buffer = []
    for example in stream:
        if len(buffer) < size:
            buffer.append(example)
        else:
            slot = random.randrange(size)
            yield buffer[slot]
            buffer[slot] = example
    random.shuffle(buffer)
    yield from buffer


print(f"mean {np.mean([example.mean() for example in shuffled(examples(4000), size=2000)]):.3f}")
