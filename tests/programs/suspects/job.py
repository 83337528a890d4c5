"""Calls a leaking library, or misuses a sound one, in the way that its argument names."""

import ctypes
import logging
import os
import sys

import fastops
import numpy as np
import otherops
from fastops import compile_plan

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "keepers"))
from pace import steps

SIZE = 100_000
kept = []


def new_batch():
    return np.ones(SIZE // 8)  # @new_batch


def argument():
    for _ in steps():
        batch = new_batch()
        np.mean(batch)
        fastops.keep(batch)  # @argument


def argument_in_a_helper():
    def score(rows):
        otherops.read_only("SECRET-VALUE")
        fastops.keep(  # @argument_in_a_helper
            rows,
        )

    for _ in steps():
        batch = new_batch()
        score(batch)


def unnamed_argument():
    for _ in steps():
        fastops.keep(new_batch())  # @unnamed_argument


def list_argument():
    for step in steps():
        rows = [step] * (SIZE // 8)
        fastops.keep(rows)  # @list_argument


def callback():
    def render():
        return "x" * SIZE + str(len(kept))

    for _ in steps():
        fastops.drop_result(render)  # @callback


def result():
    for _ in steps():
        data = fastops.make_and_keep(SIZE)  # @result
        np.frombuffer(data, np.uint8).sum()


def temporary():
    for _ in steps():
        data = fastops.drop_temporary(SIZE)  # @temporary
        otherops.read_only(data)


def block():
    for _ in steps():
        fastops.drop_block(SIZE)  # @block


def own_dict():
    for step in steps():
        fastops.solve(step)  # @own_dict


def own_errors():
    for _ in steps():
        fastops.retry()  # @own_errors


def own_cache():
    for step in steps():
        compile_plan(step)  # @own_cache


def loggers():
    for _ in steps():
        fastops.run_session()  # @loggers


def descriptor():
    for _ in steps():
        fastops.run_command()  # @descriptor


def two_libraries():
    for _ in steps():
        batch = new_batch()
        otherops.read_only(batch)  # @innocent_call
        fastops.keep(batch)  # @guilty_call


def users_list():
    for _ in steps():
        kept.append(fastops.new_plan())  # @users_list


def registered():
    for _ in steps():
        fastops.register_listener()  # @registered


def never_closed():
    for _ in steps():
        fastops.open_channel()  # @never_closed


def kept_readers():
    for _ in steps():
        kept.append(fastops.load())  # @kept_readers


def never_freed():
    library = ctypes.CDLL(fastops._native.__file__)
    for _ in steps():
        library.new_buffer(SIZE)  # @never_freed


def handlers():
    for _ in steps():
        handler = logging.NullHandler()
        handler.plan = fastops.new_plan()  # @handlers
        logging.getLogger().addHandler(handler)


if len(sys.argv) > 2:
    __import__(sys.argv[2])
globals()[sys.argv[1]]()
