"""Leaks whose keeper is one of many things, or behind many. The argument names the function."""

import asyncio
import gc
import multiprocessing
import sys
import threading
import time

from pace import steps


def work():
    results = []
    for _ in steps(0.02):
        results.append(bytearray(32_000))  # @threads


def threads():
    for _ in range(12):
        threading.Thread(target=work).start()


async def consume():
    received = []
    for _ in steps(0):
        received.append(bytearray(32_000))  # @tasks
        await asyncio.sleep(0.02)


def tasks():
    async def main():
        await asyncio.gather(*(consume() for _ in range(12)))

    asyncio.run(main())


def train():
    history = []
    for _ in range(6000):
        history.append(bytearray(64_000))  # @after_forks
        time.sleep(0.01)


def after_forks():
    for target in [int] * 6 + [train]:
        process = multiprocessing.get_context("fork").Process(target=target)
        process.start()
        process.join()


class Trainer:
    def __init__(self):
        self.history = []


def big_heap():
    gc.disable()
    samples, trainer = [(None, index % 200) for index in range(3_000_000)], Trainer()
    for _ in steps():
        trainer.history.append(bytearray(64_000))  # @big_heap
    return samples


def two_holders():
    order, by_step = [], {}
    for step in steps():
        by_step[step] = bytearray(64_000)  # @two_holders
        order.append(by_step[step])


def two_lines():
    pairs = []
    for _ in steps():
        inputs = bytearray(50_000)
        outputs = bytearray(150_000)
        pairs.append((inputs, outputs))


def fast():
    kept = []
    for _ in steps():
        kept.append(bytearray(400_000))


globals()[sys.argv[1]]()
