"""Keeps 1 MiB of a GPU at each step, through a real client of the driver.

usage: python python_clients.py bindings|numba leaky|fixed
"""

import sys
import time

client, is_fixed = sys.argv[1], sys.argv[2] == "fixed"
kept = []


def with_bindings():
    from cuda.bindings import driver

    driver.cuInit(0)
    driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
    for _ in range(200):
        status, memory = driver.cuMemAlloc(1 << 20)  # @bindings
        assert status == 0
        driver.cuMemFree(memory) if is_fixed else kept.append(memory)
        time.sleep(0.015)


def with_numba():
    from numba import cuda

    for _ in range(200):
        array = cuda.device_array(1 << 20, "uint8")  # @numba
        if not is_fixed:
            kept.append(array)
        time.sleep(0.015)


{"bindings": with_bindings, "numba": with_numba}[client]()
