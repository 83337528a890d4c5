"""A metrics callback keeps one small tuple per sample for ever; the objects never reach malloc.
Kind: heap (pymalloc, which maps 1 MiB arenas). Per step: 1,000 x (64 B tuple + 2 x 32 B float)
= 128,000 B in 3,000 objects, plus about 8,000 B of list slots."""

import sys
import time


class Monitor:
    def __init__(self):
        self.history = []

    def on_sample(self, value):
        self.history.append((value * 0.5, value * 0.25))  # @acquire


def main(leaky, steps):
    monitor = Monitor()
    for step in range(steps):
        if not leaky:
            monitor.history.clear()
        for sample in range(1000):
            monitor.on_sample(step + sample)
        time.sleep(0.025)
    print("history holds", len(monitor.history))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("leaky", "fixed"):
        sys.exit(f"usage: {sys.argv[0]} leaky|fixed [STEPS]")
    main(sys.argv[1] == "leaky", int(sys.argv[2]) if len(sys.argv) == 3 else 200)
