"""Fits a line to noisy points. It needs only Python, runs for about five seconds, and leaks."""

import random
import time
from array import array

POINTS = array("d", (random.uniform(-1, 1) for _ in range(200_000)))


class Meter:
    """Remembers the losses, for the summary at the end."""

    def __init__(self) -> None:
        self.history: list[tuple[object, ...]] = []

    def update(self, loss: float, batch: "array[float]") -> None:
        self.history.append((loss, batch))


def next_batch() -> "array[float]":
    start = random.randrange(len(POINTS) - 16_384)
    time.sleep(0.01)  # stands for reading from a disk
    return POINTS[start : start + 16_384]


def train() -> None:
    meter, slope = Meter(), 0.0
    for _ in range(400):
        batch = next_batch()
        errors = [(slope * x - 3 * x - random.gauss(0, 0.1), x) for x in batch[:256]]
        slope -= 0.1 * sum(error * x for error, x in errors) / len(errors)
        meter.update(sum(error**2 for error, _ in errors) / len(errors), batch)
    print(f"slope {slope:.1f}, last loss {meter.history[-1][0]:.2f}")


train()
