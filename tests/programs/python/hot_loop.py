"""Keeps strings from a loop that is hot enough for CPython's JIT, until its input ends."""

import itertools
import select
import sys


def decorate(text):
    return text + "."  # @made


def run_epoch(text):
    for index in range(10_000):
        decorated = decorate(text)
        if index % 50 == 0:
            kept.append(decorated)


kept = []
for epoch in itertools.count():
    run_epoch("t" * 2000)
    if epoch == 40:
        print("hot", flush=True)
    if select.select([sys.stdin], [], [], 0.04)[0]:
        break
