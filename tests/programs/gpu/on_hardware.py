"""The jobs of scripts/verify-gpu, which need a real GPU. Each prints what it has measured as JSON.

usage: python on_hardware.py SCENARIO leaky|fixed
"""

import ctypes
import json
import os
import statistics
import sys
import tempfile
import time

IS_LEAKY = sys.argv[2] == "leaky"
kept = []


def steps(seconds=5):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        yield


def make_step():
    import torch

    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())

    def step(batch=None):
        output = model(torch.randn(16, 128, 512, device="cuda") if batch is None else batch)
        optimizer.zero_grad()
        output.square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        return output.detach()

    step()
    return step


def used_by_nvml():
    nvml, device, memory = (
        ctypes.CDLL("libnvidia-ml.so.1"),
        ctypes.c_void_p(),
        (ctypes.c_uint64 * 3)(),
    )
    assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device)) == 0
    assert nvml.nvmlDeviceGetMemoryInfo(device, memory) == 0
    return memory[2]


def totals():
    import torch

    before = used_by_nvml()
    step = make_step()
    kept.extend(step().repeat(50, 1, 1) for _ in range(30))
    allocated, reserved = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    print(
        json.dumps({"allocated": allocated, "reserved": reserved, "nvml": used_by_nvml() - before}),
        flush=True,
    )
    os._exit(0)


def trainer():
    step = make_step()
    for _ in steps():
        output = step().clone()  # @trainer
        if IS_LEAKY:
            kept.append(output)


def loader():
    import torch

    step = make_step()
    samples = torch.utils.data.TensorDataset(torch.randn(1, 128, 512).expand(6400, -1, -1))
    batches = torch.utils.data.DataLoader(samples, 16, num_workers=2, pin_memory=True)
    for (batch,) in batches:
        step(batch.cuda(non_blocking=True))
        if IS_LEAKY:
            kept.append(batch)


def graphs():
    import torch

    weights = torch.randn(1024, 1024, device="cuda")
    weights.mm(weights)
    for _ in steps():
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            product = weights.mm(weights)  # @graphs
        graph.replay()
        if IS_LEAKY:
            kept.append((graph, product))
        time.sleep(0.02)


def nccl():
    import torch
    import torch.distributed as distributed

    with tempfile.TemporaryDirectory() as folder:
        distributed.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
        gradient = torch.ones(1024, device="cuda")
        for _ in steps(10):
            group = distributed.new_group() if IS_LEAKY else None
            distributed.all_reduce(gradient, group=group)  # @nccl
            time.sleep(0.5)
        distributed.destroy_process_group()


def profiler():
    import torch

    step = make_step()
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    kernels = sum(event.device_type.name == "CUDA" for event in profile.events())
    print(json.dumps({"kernels": kernels}))


def jax():
    import jax.numpy

    for _ in steps():
        array = jax.numpy.ones(1 << 20).block_until_ready()  # @jax
        if IS_LEAKY:
            kept.append(array)
        time.sleep(0.02)


def cupy():
    import cupy

    for _ in steps():
        array = cupy.empty(1 << 20)  # @cupy
        if IS_LEAKY:
            kept.append(array)
        time.sleep(0.02)


def cost():
    step, times = make_step(), []
    for _ in steps():
        started = time.perf_counter()
        step()
        times.append(time.perf_counter() - started)
    print(json.dumps({"step": statistics.median(times)}))


def versions():
    import torch

    print(
        json.dumps(
            f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__},"
            f" CUDA {torch.version.cuda}"
        )
    )


globals()[sys.argv[1]]()
