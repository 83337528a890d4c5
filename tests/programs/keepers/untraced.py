"""Jobs for `why PID`, which know nothing of leakline. The argument names the function.

Each prints a line once it is in its loop, and runs until its input ends.
"""

import collections
import ctypes
import functools
import linecache
import mmap
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from pace import steps as paced_steps

SIZE = 100_000


def steps(seconds=0.01):
    for step in paced_steps(seconds, most=10**9):
        if step == 10:
            print(os.getpid(), flush=True)
        yield step


def block():
    return b"x" * SIZE


def leaks():
    history, losses = [], []
    for step in steps():
        history.append({"step": step, "output": block()})  # @fills
        losses.append(step / 3)


def two_holders():
    order, by_step = [], {}
    for step in steps():
        by_step[step] = block()
        order.append(by_step[step])


def rebuilds():
    history = []
    for _ in steps():
        history = [*history, block()]
        scratch = [list(range(size)) for size in range(30)]
    return scratch


def in_a_library():
    for step in steps():
        linecache.cache[step] = block()


def in_threads():
    def work():
        results = []
        for _ in paced_steps(0.04):
            results.append(block())

    for _ in range(5):
        threading.Thread(target=work).start()
    collections.deque(steps(), 0)


def in_workers():
    for _ in range(2):
        if os.fork() == 0:
            sys.stdout = open(os.devnull, "w")  # noqa: SIM115
            return leaks()
    return collections.deque(steps(), 0)


def fills(bound):
    replay = collections.deque(maxlen=int(bound))
    for _ in steps():
        replay.append(block())


def sawtooth():
    batch = []
    for step in steps():
        batch.append(block())
        if step % 40 == 0:
            batch.clear()


def levelled_off():
    window = collections.deque([block() for _ in range(300)], 300)
    lookup = functools.lru_cache(8)(lambda key: block())
    losses = []
    for step in steps():
        window.append(block())
        lookup(step)
        losses.append(step / 3)


def lists_what_it_has():
    rows, drawn = [block() for _ in range(2000)], []
    for step in steps():
        drawn.append(rows[step % len(rows)])


def natively():
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    losses = []
    for step in steps():
        ctypes.memset(libc.malloc(SIZE), 1, SIZE)  # @native
        losses.append(step / 3)


def files():
    logs = []
    for step in steps(0.03):
        logs.append(open(f"log-{step}.txt", "w"))  # noqa: SIM115


def segments():
    for _ in steps(0.03):
        with tempfile.TemporaryFile(dir="/dev/shm") as file:
            file.write(block())
            file.flush()
            libc = ctypes.CDLL(None)
            libc.mmap(
                None, SIZE, mmap.PROT_READ, mmap.MAP_SHARED | mmap.MAP_POPULATE, file.fileno(), 0
            )


def leaves_segments():
    for step in steps(0.02):
        Path(f"/dev/shm/{os.environ['SHM_PREFIX']}_{step}").touch()


def threads():
    for _ in steps(0.05):
        threading.Thread(target=time.sleep, args=[3600], daemon=True).start()


def children():
    for _ in steps(0.05):
        os.posix_spawn("/bin/true", ["true"], {})


def with_an_idle_worker():
    """The worker shares its parent's objects, and two mappings that it has not touched."""
    rows = [[number] for number in range(300_000)]
    shared, private = mmap.mmap(-1, 1 << 26), mmap.mmap(-1, 1 << 26, mmap.MAP_PRIVATE)
    views = [(ctypes.c_char * len(each)).from_buffer(each) for each in (shared, private)]
    if os.fork() == 0:
        print(os.getpid(), flush=True)
        os.read(0, 1)
        os._exit(0)
    os.wait()
    return rows, views


def refuses():
    ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
    leaks()


def restless(ending, steps_left):
    """Builds and drops containers, and only `kept` grows. Then it exits, or starts again."""

    def table(step):
        return {key: [bytes(500) for _ in range(step * key % 50)] for key in range(20)}

    kept, tables = [], {key: table(key + 7) for key in range(7)}
    for step in steps(0.001):
        kept.append(block())
        tables[step % 7] = table(step)
        if step == int(steps_left) and ending == "exec":
            os.execv(sys.executable, [sys.executable, *sys.argv])
        if step == int(steps_left):
            os._exit(0) if ending == "abrupt" else sys.exit()


def runs_another():
    subprocess.run([sys.executable, __file__, "leaks"], check=True)


globals()[sys.argv[1]](*[word for word in sys.argv[2:] if not word.startswith("-")])
