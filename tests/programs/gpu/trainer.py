"""A PyTorch job on a GPU. It ends with no teardown, and prints PyTorch's own counts.

usage: python trainer.py SCENARIO
"""

import ctypes
import json
import os
import subprocess
import sys
import time
from ctypes import byref, c_size_t, c_uint64

import torch

MIB = 1 << 20


def of_size(size, device="cuda"):
    return {"size": (size,), "dtype": torch.uint8, "device": device}


def steps(count=250, seconds_each=0.016):
    for step in range(count):
        yield step
        time.sleep(seconds_each)


def leaks():
    weight = torch.ones(MIB // 4, device="cuda", requires_grad=True)
    outputs, losses, gradients, batches, events = [], [], [], [], []
    upstream = torch.ones_like(weight)
    for _ in steps(seconds_each=0.04):  # long enough for a look, after slow imports
        temporary = torch.empty(**of_size(64 * MIB))  # @temporary
        outputs.append(torch.empty(**of_size(4 * MIB)))  # @output
        del temporary
        losses.append(torch.zeros((), device="cuda:1"))  # @loss
        scaled = weight * 2
        scaled.backward(upstream)  # @backward
        gradients.append(weight.grad)
        weight.grad = None
        batches.append(torch.empty(MIB // 4, pin_memory=True))  # @batch
        events.append(torch.cuda.Event())
        events[-1].record()  # @event
    return outputs, losses, gradients, batches, events


def healthy():
    weight = torch.nn.Parameter(torch.ones(4 * MIB, device="cuda"))
    optimizer = torch.optim.SGD([weight], lr=0.1, momentum=0.9, foreach=False)
    recent = []
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        probe = torch.empty(**of_size(3 * MIB))
    assert 3 * MIB in [event.device_memory_usage for event in profile.events()]
    for step in steps():
        batch = torch.empty(4 * MIB, pin_memory=True).to("cuda", non_blocking=True)
        loss = (batch * weight).relu().sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        recent = [] if step % 25 == 0 else [*recent, loss.detach()]
    return weight, optimizer, recent, probe


def one_leak():
    kept = []
    for _ in steps():
        temporary = torch.empty(**of_size(64 * MIB))
        kept.append(torch.empty(**of_size(4 * MIB)))  # @only
        del temporary
    return kept


def ever_larger():
    for step in steps(150):
        torch.empty(**of_size((12 + 2 * (step // 3)) * MIB))


def too_much():
    kept = [torch.empty(**of_size(100 * MIB))]  # @model
    activations = [torch.empty(**of_size(200 * MIB)) for _ in range(3)]  # @activations
    return kept, activations, torch.empty(**of_size(900 * MIB))  # @refused


def smaller_batch():
    try:
        too_much()
    except torch.OutOfMemoryError:
        pass
    torch.cuda.empty_cache()


def beside_a_private_pool():
    pool, kept = torch.cuda.MemPool(), []
    with torch.cuda.use_mem_pool(pool):
        torch.empty(**of_size(1536 * MIB))
    kept.extend(torch.empty(**of_size(4 * MIB)) for _ in steps(seconds_each=0.04))
    return pool, kept


def sleeps_and_wakes():
    """Takes a snapshot before the weights lose their memory, meanwhile, and afterwards."""
    driver, begin, physical, size = ctypes.CDLL("libcuda.so.1"), c_uint64(), c_uint64(), 256 * MIB
    snapshot = [os.environ["LEAKLINE_COMMAND"], "snapshot", os.environ["LEAKLINE_OUT"]]

    def wake():
        driver.cuMemCreate(byref(physical), c_size_t(size), (ctypes.c_int * 8)(1, 0, 1), c_uint64())
        driver.cuMemMap(begin, c_size_t(size), c_size_t(), physical, c_uint64())

    def sleep():
        driver.cuMemUnmap(begin, c_size_t(size))
        driver.cuMemRelease(physical)

    @ctypes.CFUNCTYPE(c_uint64)
    def allocate():
        driver.cuMemAddressReserve(byref(begin), c_size_t(size), c_size_t(), c_uint64(), c_uint64())
        wake()
        return begin.value

    torch.cuda.init()
    address = ctypes.cast(allocate, ctypes.c_void_p).value
    allocator = torch._C._cuda_customAllocator(address, address)
    pool = torch.cuda.MemPool(allocator)
    with torch.cuda.use_mem_pool(pool):
        weights = torch.empty(**of_size(size))
    for change in sleep, wake, sleep:
        subprocess.run(snapshot, check=True, stdout=subprocess.DEVNULL)
        change()
    del weights
    return allocate, allocator, pool


held = globals()[sys.argv[1]]()
counts = {}
if torch.cuda.get_allocator_backend() == "native":
    for name in "memory_allocated", "memory_reserved", "max_memory_allocated":
        counts[name] = [getattr(torch.cuda, name)(device) for device in (0, 1)]
print(json.dumps(counts), flush=True)
os._exit(0)
