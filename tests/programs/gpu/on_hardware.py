"""The jobs of scripts/verify-gpu. Each prints what it has measured as a last line of JSON.

A loop runs until the input ends. Status 77 says that the driver or a package is missing.

usage: python on_hardware.py SCENARIO leaky|fixed
"""

import ctypes
import json
import os
import select
import statistics
import sys
import tempfile
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p

IS_LEAKY = sys.argv[2] == "leaky"
MIB = 1 << 20
kept = []


def say(value):
    print(json.dumps(value), flush=True)


def lacks(what):
    say(str(what))
    sys.exit(77)


def steps(pause=0.04):
    say("looping")
    while not select.select([sys.stdin], [], [], pause)[0]:
        yield


class Driver:
    def __init__(self):
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            lacks(error)
        if status := self.library.cuInit(0):
            lacks(f"cuInit gives {status}")
        context = c_void_p()
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name, *arguments):
        status = getattr(self.library, name)(*arguments)
        assert status == 0, f"{name} gives {status}"

    def memory(self):
        free, total = c_size_t(), c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value, total.value


def driver_totals():
    driver, buffer, found = Driver(), c_uint64(), c_void_p()
    # CUDA's runtime, and so every framework, comes by this way.
    driver.call("cuGetProcAddress_v2", b"cuMemAlloc", byref(found), 12000, c_uint64(), None)
    looked_up = ctypes.CFUNCTYPE(ctypes.c_int, c_void_p, c_size_t)(found.value)
    free_before, _ = driver.memory()
    for _ in range(8):
        driver.call("cuMemAlloc_v2", byref(buffer), c_size_t(32 * MIB))
        assert looked_up(byref(buffer), 16 * MIB) == 0
    driver.call("cuMemFree_v2", buffer)
    driver.call("cuMemAllocAsync", byref(buffer), c_size_t(64 * MIB), None)
    driver.call("cuMemHostAlloc", byref(buffer), c_size_t(8 * MIB), 0)
    driver.call("cuCtxSynchronize")
    release = ctypes.c_int()
    driver.call("cuDriverGetVersion", byref(release))
    asked = {"gpu": (8 * 48 - 16 + 64) * MIB, "pinned": 8 * MIB}
    say({"asked": asked, "used": free_before - driver.memory()[0], "release": release.value})


def driver_leak():
    driver = Driver()
    for _ in steps():
        buffer = c_uint64()
        driver.library.cuMemAlloc_v2(byref(buffer), c_size_t(4 * MIB))  # @driver_leak
        kept.append(buffer) if IS_LEAKY else driver.call("cuMemFree_v2", buffer)


def driver_full():
    driver, buffer = Driver(), c_uint64()
    _, total = driver.memory()
    driver.call("cuMemAlloc_v2", byref(buffer), c_size_t(256 * MIB))
    assert driver.library.cuMemAlloc_v2(byref(buffer), c_size_t(2 * total)) == 2
    say({"held": 256 * MIB, "refused": 2 * total})


def import_torch():
    import torch

    if not torch.cuda.is_available():
        lacks(f"PyTorch {torch.__version__} finds no GPU")
    return torch


def make_model(torch):
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    return torch.nn.TransformerEncoder(layer, 4)


def make_step():
    torch = import_torch()
    model = make_model(torch).cuda()
    optimizer = torch.optim.AdamW(model.parameters())

    def step(batch=None):
        output = model(torch.ones(16, 128, 512, device="cuda") if batch is None else batch)
        optimizer.zero_grad()
        output.square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        return output.detach()

    step()
    return step


def totals():
    torch = import_torch()
    free_before, _ = torch.cuda.mem_get_info()
    step = make_step()
    kept.extend(step().repeat(50, 1, 1) for _ in range(30))
    say(
        {
            "allocated": torch.cuda.memory_allocated(),
            "reserved": torch.cuda.memory_reserved(),
            "used": free_before - torch.cuda.mem_get_info()[0],
            "on": f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}",
        }
    )
    os._exit(0)


def trainer():
    step = make_step()
    for _ in steps():
        output = step().clone()  # @trainer
        if IS_LEAKY:
            kept.append(output)


def loader():
    torch, step = import_torch(), make_step()
    samples = torch.utils.data.TensorDataset(torch.randn(1, 128, 512).expand(1 << 20, -1, -1))
    batches = torch.utils.data.DataLoader(samples, 16, num_workers=2, pin_memory=True)
    for _, (batch,) in zip(steps(), batches):  # @loader
        step(batch.cuda(non_blocking=True))
        if IS_LEAKY:
            kept.append(batch)


def graphs():
    torch = import_torch()
    weights = torch.randn(1024, 1024, device="cuda")
    weights.mm(weights)
    for _ in steps():
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            product = weights.mm(weights)  # @graphs
        graph.replay()
        if IS_LEAKY:
            kept.append((graph, product))


def nccl():
    torch = import_torch()
    distributed = torch.distributed
    with tempfile.TemporaryDirectory() as folder:
        distributed.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
        gradient = torch.ones(1024, device="cuda")
        for _ in steps(0.3):
            group = distributed.new_group() if IS_LEAKY else None
            distributed.all_reduce(gradient, group=group)  # @nccl
        distributed.destroy_process_group()


def profiler():
    torch, step = import_torch(), make_step()
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    say({"kernels": sum(event.device_type.name == "CUDA" for event in profile.events())})


def jax():
    import jax.numpy

    if jax.default_backend() != "gpu":
        lacks("JAX finds no GPU")
    for _ in steps():
        array = jax.numpy.ones(MIB).block_until_ready()  # @jax
        if IS_LEAKY:
            kept.append(array)


def cupy():
    import cupy

    for _ in steps():
        array = cupy.empty(MIB)  # @cupy
        if IS_LEAKY:
            kept.append(array)


def cost():
    step, times = make_step(), []
    for _ in steps(0):
        started = time.perf_counter()
        step()
        times.append(time.perf_counter() - started)
    say({"step": statistics.median(times)})


def main(scenarios):
    try:
        scenarios[sys.argv[1]]()
    except ModuleNotFoundError as error:
        lacks(error)


if __name__ == "__main__":
    main(globals())
