"""Leaks native blocks of known sizes from many kinds of Python frame. Runs on every version."""

import asyncio
import ctypes
import os
import threading

without_gil = ctypes.CDLL(None).malloc
with_gil = ctypes.PyDLL(None).malloc


def inner():
    without_gil(10001)  # @without_gil
    with_gil(10002)  # @with_gil
    os.open(os.devnull, os.O_RDONLY)  # @descriptor


def outer():
    inner()  # @outer


def generator():
    yield
    yield without_gil(10003)  # @generator


async def coroutine():
    await asyncio.sleep(0)
    without_gil(10004)  # @coroutine


def in_thread():
    without_gil(10005)  # @thread


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    without_gil(10006)  # @callback
    return 0


def sort():
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)  # @sort


def größe():
    without_gil(10007)  # @unicode


def hot():
    """Runs long enough for the interpreter to specialise it."""
    for step in range(5000):
        if step % 100 == 0:
            without_gil(10008)  # @hot


def short_lived_code():
    """Each code object is likely to get the address of the one before."""
    for line in range(1, 21):
        exec(compile("\n" * (line - 1) + "without_gil(10009)", "generated.py", "exec"))


def long_code():
    """Its loop goes back to lines before the last one that was looked up."""
    body = "".join(f" if turn == {line % 2}: without_gil(10010)\n" for line in range(200))
    exec(compile("for turn in range(2):\n" + body, "long.py", "exec"))


def endless():
    while True:
        yield without_gil(1011)


class Made:
    def __init__(self):
        without_gil(1012)  # @constructor


def construct():
    """From 3.13 the interpreter puts a frame of its own under a constructor that is hot."""
    for _ in range(100):
        Made()  # @construct


def two_callers():
    """The innermost frame stays where it is, while its caller changes."""
    blocks = endless()
    for step in range(30000):
        if step % 3 == 0:
            next(blocks)  # @one_caller
        else:
            next(blocks)  # @other_caller


outer()  # @module
list(generator())
asyncio.run(coroutine())
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
sort()
größe()
hot()
short_lived_code()
long_code()
two_callers()
construct()
