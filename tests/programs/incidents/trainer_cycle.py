"""A sweep builds one trainer per trial. Each parameter points back at its trainer.

That cycle keeps 4 native arrays of 1 MiB per trial alive until the cycle collector happens to
run. Nothing is outstanding at exit and there is no lasting growth: the memory is freed late.
usage: LIBTENSOR=./libtensor.so python trainer_cycle.py leaky|fixed [TRIALS]
       LIBTENSOR=./libtensor.so pytest trainer_cycle.py
"""

import ctypes
import os
import sys
import time
import weakref

core = ctypes.CDLL(os.environ["LIBTENSOR"])
core.tensor_new.restype = ctypes.c_void_p
core.tensor_free.argtypes = [ctypes.c_void_p]


class Array:
    def __init__(self, size):
        self.handle = core.tensor_new(ctypes.c_size_t(size))  # @blame

    def __del__(self, free=core.tensor_free):
        free(self.handle)


class Parameter:
    def __init__(self):
        self.data = Array(1 << 20)
        self.trainer = None


class Trainer:
    def __init__(self, link):
        self.parameters = [Parameter() for _ in range(4)]
        for parameter in self.parameters:
            parameter.trainer = link(self)


def test_strong_link():
    assert len(Trainer(lambda trainer: trainer).parameters) == 4


def test_weak_link():
    assert len(Trainer(weakref.ref).parameters) == 4


if __name__ == "__main__":
    trial = test_strong_link if sys.argv[1] == "leaky" else test_weak_link
    for _ in range(int(sys.argv[2]) if len(sys.argv) > 2 else 400):
        trial()
        time.sleep(0.01)
