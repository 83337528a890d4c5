"""usage: python by_ctypes.py SCENARIO [ARGUMENT]"""

import ctypes
import json
import re
import sys
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

MIB = 1 << 20
buffer = c_uint64()


def start():
    driver, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
    driver.cuDevicePrimaryCtxRetain(byref(context), 0)
    driver.cuCtxSetCurrent(context)
    return driver


def look_up(driver, name, release, is_per_thread=False):
    found, flags = c_void_p(), c_uint64(2 if is_per_thread else 1)
    driver.cuGetProcAddress_v2(name.encode(), byref(found), release, flags, None)
    return found.value


def behind_stubs(path):
    stubs, driver = ctypes.CDLL(path), start()
    looked_up = ctypes.CFUNCTYPE(ctypes.c_int)(look_up(driver, "cuMemAlloc", 12000))
    driver.cuMemAlloc_v2(byref(buffer), c_size_t(1 * MIB))
    stubs.cuMemAlloc_v2(byref(buffer), c_size_t(2 * MIB))
    looked_up(byref(buffer), c_size_t(4 * MIB))


def async_pool():
    driver = start()
    for _ in range(150):
        driver.cuMemAllocAsync(byref(buffer), c_size_t(9 << 30), None)
        driver.cuMemFreeAsync(buffer, None)
        time.sleep(0.02)
        driver.cuMemAllocAsync(byref(buffer), c_size_t(4 * MIB), None)


def names(header):
    """Prints the binary and the exported symbols at each answer of a real driver."""
    driver, newest, text = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), Path(header).read_text()
    driver.cuDriverGetVersion(byref(newest))
    rows = re.findall(r"CALL\((cu\w+), (\w+), (\d+), (\w*),", text)
    symbols = [row[0] for row in rows] + re.findall(r"QUERY\((cu\w+)", text)
    exported = {symbol: ctypes.cast(driver[symbol], c_void_p).value for symbol in symbols}
    maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]

    def describe(address):
        spans = ((*(int(end, 16) for end in each[0].split("-")), each[-1]) for each in maps)
        binary = next(Path(name).name for low, high, name in spans if low <= address < high)
        return [binary, [symbol for symbol in exported if exported[symbol] == address]]

    answers = {
        symbol: [describe(look_up(driver, name, at, suffix)) for at in (int(release), newest.value)]
        for symbol, name, release, suffix in rows
    }
    print(json.dumps(answers))


globals()[sys.argv[1]](*sys.argv[2:])
