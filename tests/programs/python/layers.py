"""Stands for a framework, whose layers all allocate on one stack."""

import os
import time

KIB = 1 << 10


def layer(size=256 * KIB):
    return b"x" * size


def compiled_layer():
    return layer()


def model(keeps_every_layer):
    words = layer(8 * KIB)
    positions = layer(8 * KIB)
    mask = layer(8 * KIB)
    outputs = [layer() for _ in range(4)]
    return (words, positions, mask, outputs) if keeps_every_layer else outputs[-1]


class Figure:
    """Is made of many small parts, each from a stack of its own."""

    def __init__(self):
        self.itself = self
        self.parts = []
        self.add_parts(60)

    def add_parts(self, count):
        self.parts.append(layer(KIB))
        if count > 1:
            self.add_parts(count - 1)

    def render(self):
        self.pixels = layer()


def record_type():
    return type("Record", (), {"defaults": bytes(4 * KIB)})


def batches_of_descriptors():
    """Takes fourteen descriptors to set itself up, as a DataLoader does its locks."""
    time.sleep(0.5)
    locks = [os.dup(0) for _ in range(14)]
    for _ in range(100):
        yield os.open(os.devnull, os.O_RDONLY)
    for lock in locks:
        os.close(lock)
