"""A test suite for the pytest plugin."""

import ctypes

import pytest

driver = ctypes.CDLL("libcuda.so.1")
context, result = ctypes.c_void_p(), ctypes.c_void_p()
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)


def test_leaks_memory():
    driver.cuMemAlloc_v2(ctypes.byref(result), 512)


def test_frees_memory():
    driver.cuMemAlloc_v2(ctypes.byref(result), 512)
    driver.cuMemFree_v2(result)


@pytest.mark.leakline(gpu_handle=1)
def test_may_keep_an_event():
    driver.cuEventCreate(ctypes.byref(result), 0)
