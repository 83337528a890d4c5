"""Threads allocate while code is compiled, dropped and collected. usage: stress.py SECONDS"""

import ctypes
import gc
import sys
import threading
import time

SOURCE = """
def work(depth):
    yield from work(depth - 1) if depth else [bytearray(4096) for _ in range(20)]
"""
deadline = time.monotonic() + float(sys.argv[1])


def run():
    rounds = 0
    while time.monotonic() < deadline:
        scope = {}
        exec(compile(SOURCE, f"generated_{rounds % 50}.py", "exec"), scope)
        list(scope["work"](rounds % 30))
        rounds += 1
        if rounds % 200 == 0:
            gc.collect()


threads = [threading.Thread(target=run) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
ctypes.CDLL(None).malloc(43210)  # @witness
print("ok")
