"""One leak for each sort of holder. The comment on a line names the holder that gets its block."""

import atexit
import collections
import functools
import queue
import threading

from pace import steps

SIZE = 20_000
everything = []
local = threading.local()


class Meter:
    def __init__(self):
        self.count, self.history = 0, []


class Slotted:
    __slots__ = ("rows",)


class Registry:
    entries = {}

    @functools.lru_cache(maxsize=None)  # noqa: B019, UP033
    def features(self):
        return bytearray(SIZE)  # @cache


class State:
    def __init__(self):
        super().__setattr__("_state", {})

    def __setattr__(self, name, value):
        self._state[name] = value

    def __getattr__(self, name):
        return self._state[name]


class Link:
    def __init__(self, before):
        self.before = before
        self.data = bytearray(SIZE)  # @chain


def make_recorder():
    recorded = []
    return lambda item: recorded.append(item)


def remember(item, seen=[]):  # noqa: B006
    seen.append(item)


def collector():
    collected = []
    while True:
        collected.append((yield))


def fail():
    batch = bytearray(SIZE)  # @traceback
    raise ValueError(len(batch))


def main():
    items, table, unique, line, waiting = [], {}, set(), collections.deque(), queue.Queue()
    meter, slotted, record, generator, errors = Meter(), Slotted(), make_recorder(), collector(), []
    groups, newest, slotted.rows, local.kept = collections.defaultdict(list), None, [], []
    state = State()
    state.seen = []
    next(generator)
    for step in steps():
        block = bytearray(SIZE)  # @list
        items.append(block)  # @fills_list
        block = bytearray(SIZE)  # @dict
        table[f"secret-{step}"] = block  # @fills_dict
        block = bytearray(SIZE)  # @instance
        meter.history.append(block)  # @fills_instance
        unique.add(step.to_bytes(SIZE, "little"))  # @set
        line.append(bytearray(SIZE))  # @deque
        waiting.put(bytearray(SIZE))  # @queue
        slotted.rows.append(bytearray(SIZE))  # @slots
        Registry.entries[step] = bytearray(SIZE)  # @class
        everything.append({"data": bytearray(SIZE)})  # @module
        record(bytearray(SIZE))  # @closure
        state.seen.append(bytearray(SIZE))  # @getattr
        remember(bytearray(SIZE))  # @default
        generator.send(bytearray(SIZE))  # @generator
        local.kept.append(bytearray(SIZE))  # @thread_local
        groups[step % 3].append(bytearray(SIZE))  # @nested
        atexit.register(len, bytearray(SIZE))  # @atexit
        Registry().features()
        newest = Link(newest)
        try:
            fail()
        except ValueError as error:
            errors.append(error)


main()
