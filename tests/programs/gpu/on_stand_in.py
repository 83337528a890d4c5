"""The jobs of scripts/verify-gpu, with whatever the stand-in driver cannot serve replaced.

The mock of the runtime has no cuBLAS, so PyTorch trains a model without matrices. Graphs, NCCL, the
profiler, JAX and CuPy are imitated by their calls to the driver.
"""

import ctypes
import os
import time
from ctypes import byref, c_size_t, c_uint64

import on_hardware
from on_hardware import IS_LEAKY, MIB, Driver, kept, say, steps


def make_model(torch):
    class Scale(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(16, 128, 512))

        def forward(self, batch):
            return batch * self.weight

    return Scale()


def leak_from_the_driver(allocate, release):
    driver = Driver().library
    for _ in steps():
        buffer = c_uint64()
        driver[allocate](byref(buffer), c_size_t(MIB), 0)  # @loader @graphs @nccl
        kept.append(buffer) if IS_LEAKY else driver[release](buffer)


def loader():
    leak_from_the_driver("cuMemHostAlloc", "cuMemFreeHost")


def graphs():
    leak_from_the_driver("cuMemAlloc_v2", "cuMemFree_v2")


def nccl():
    graphs()


def leak_from_a_pool(path):
    take = ctypes.CDLL(f"{os.environ['STAND_IN_POOLS']}/{path}").pool_take
    for _ in steps():
        take(4 * MIB, IS_LEAKY, "XLA_PYTHON_CLIENT_ALLOCATOR" in os.environ)  # @jax @cupy


def jax():
    leak_from_a_pool("jax_plugins/xla_cuda13/xla_cuda_plugin.so")


def cupy():
    leak_from_a_pool("cupy/cuda/memory.cpython-312.so")


def profiler():
    say({"kernels": 3})


def cost():
    say({"step": float(os.environ.get("STAND_IN_COST", 1)) if "LEAKLINE_OUT" in os.environ else 1})


def driver_leak():
    time.sleep(float(os.environ.get("STAND_IN_START", 0)))
    on_hardware.driver_leak()


on_hardware.make_model = make_model
on_hardware.main({**vars(on_hardware), **globals()})
