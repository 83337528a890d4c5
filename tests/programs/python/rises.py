"""Ways in which memory rises, one for each function. The argument names the function."""

import abc
import ctypes
import gc
import itertools
import multiprocessing
import os
import signal
import sys
import time
from unittest import mock

import layers

KIB, MIB = 1 << 10, 1 << 20
kept = []


def step(pause=0.01, size=256 * KIB):
    kept.append(b"x" * size)  # @step
    time.sleep(pause)


def steady():
    for _ in range(250):
        step()


def slowing():
    for number in range(260):
        step(0.01 if number < 200 else 0.04)


def pausing():
    for number in range(200):
        step(1.6 if number == 100 else 0.01)


def one_step_in_four():
    for number in range(800):
        output = layers.layer()
        if number % 4 == 0:
            kept.append(output)
        time.sleep(0.003)


def changing_stack():
    for number in range(200):
        kept.append(layers.layer() if number < 120 else layers.compiled_layer())
        time.sleep(0.012)


def changing_way_through_the_interpreter():
    for number in range(200):
        kept.append((bytes if number < 45 else bytearray)(256 * KIB))  # @either
        time.sleep(0.012)


def through_a_library(keeps_every_layer):
    for _ in range(200):
        kept.append(layers.model(keeps_every_layer))
        time.sleep(0.012)


def last_layer():
    through_a_library(False)


def every_layer():
    through_a_library(True)


def slow_to_shut_down():
    class Framework:
        def __del__(self, sleep=time.sleep):
            sleep(1.2)

    global framework
    framework = Framework()
    # Blocks of this size stay resident once they are free.
    blocks = []
    for _ in range(300):
        blocks.extend(b"x" * (16 * KIB) for _ in range(12))  # @blocks
        time.sleep(0.01)
    kept.append(b"x" * (17 * KIB))


def first_phase_only():
    for _ in range(150):
        step()
    for _ in range(150):
        step()
        kept.pop()


def fills_a_queue():
    for _ in range(300):
        step()
        del kept[:-150]


def in_a_moment():
    for _ in range(100):
        step(0.001, MIB)


def one_large_step():
    longest, started = 0, time.monotonic()
    for number in itertools.count():
        before = time.monotonic()
        batch = b"x" * (200 * MIB if number == 200 else MIB)  # @batch
        time.sleep(0.2 if len(batch) > MIB else 0.01)
        longest = max(longest, time.monotonic() - before)
        # However long a busy machine takes over the large step, it stays a small part of the run.
        if number > 250 and time.monotonic() - started > 8 * longest:
            break


def set_up_with_descriptors():
    for descriptor in layers.batches_of_descriptors():
        kept.append(descriptor)
        time.sleep(0.025)


def until_refused():
    while True:
        step(0.005, MIB)


def until_out_of_descriptors():
    while True:
        kept.append(open("/dev/null"))  # @open
        time.sleep(0.01)


def until_told():
    print("ready", flush=True)
    while True:
        step()


def leak_and_die():
    steady()
    os.kill(os.getpid(), signal.SIGKILL)


def in_worker(target):
    worker = multiprocessing.get_context("fork").Process(target=target)
    worker.start()
    worker.join()


def killed_worker():
    in_worker(leak_and_die)
    time.sleep(2)


def worker_ends_first():
    def work():
        kept.append(b"x" * (40 * MIB))
        is_done.wait()

    context = multiprocessing.get_context("fork")
    is_done = context.Event()
    worker = context.Process(target=work)
    worker.start()
    steady()
    is_done.set()
    worker.join()
    step(0.1)


def open_files():
    for _ in range(30):
        kept.append(open("/dev/null"))
        step()


def short_workers():
    for _ in range(12):
        in_worker(open_files)


def leaky_workers():
    for _ in range(4):
        in_worker(lambda: [step(0.01, MIB) for _ in range(40)])


class Sample:
    def __init__(self):
        self.data = b"x" * MIB  # @sample
        self.itself = self


def collect_now_and_then(make):
    gc.disable()
    for number in range(200):
        make()
        if number % 25 == 0:
            gc.collect()
        time.sleep(0.01)


def own_cycle():
    collect_now_and_then(Sample)


def draw():
    figure = layers.Figure()
    figure.render()


def library_cycle_of_small_parts():
    collect_now_and_then(draw)


def library_cycle():
    collect_now_and_then(lambda: mock.MagicMock().fit(b"x" * MIB))  # @mock


def classes_of_ctypes():
    collect_now_and_then(lambda: [ctypes.CDLL(None) for _ in range(60)])


def classes_with_large_parts():
    collect_now_and_then(lambda: [layers.record_type() for _ in range(20)])


def own_classes():
    collect_now_and_then(lambda: [type("Row", (), {}) for _ in range(60)])


def own_abstract_classes():
    def define():
        class Source(abc.ABC):
            @abc.abstractmethod
            def read(self): ...

    collect_now_and_then(lambda: [define() for _ in range(60)])


def own_dicts_around_a_librarys_blocks():
    def make():
        batch = {"parts": [layers.layer(KIB) for _ in range(100)]}
        batch["batch"] = batch

    collect_now_and_then(make)


globals()[sys.argv[1]]()
