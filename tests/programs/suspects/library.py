"""The Python half of that library. The tests install it under two names."""

import functools
import logging
import os

from ._native import *  # noqa: F403

_plans = {}
_listeners = []
_failures = []


class Plan:
    def __init__(self):
        self.table = bytearray(b"x" * 100_000)


def solve(key):
    _plans[key] = Plan()


@functools.lru_cache(maxsize=None)  # noqa: UP033
def compile_plan(key):
    return Plan()


def retry():
    try:
        plan = Plan()
        raise ValueError(len(plan.table))
    except ValueError as error:
        _failures.append(error)


def new_plan():
    return Plan()


def register_listener():
    _listeners.append(Plan())


def run_session():
    handler = logging.NullHandler()
    handler.plan = Plan()
    logging.getLogger().addHandler(handler)


def run_command():
    reading, _writing = os.pipe()
    os.close(reading)


def open_channel():
    return os.open("/dev/null", os.O_RDONLY)


class Reader:
    def __init__(self):
        self._number = os.open("/dev/null", os.O_RDONLY)


def load():
    return Reader()
