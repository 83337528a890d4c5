"""Jobs for a Ray cluster: ray_jobs.py JOB leaky|fixed."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import ray

SECONDS = float(os.environ.get("SECONDS_OF_WORK", 8))
LEAKS = sys.argv[2] == "leaky"


@ray.remote(num_cpus=0)
class Scorer:
    def __init__(self, keeps):
        self.keeps = keeps
        self.history = []

    def score(self, step):
        batch = np.full(65536, step, dtype=np.float32)  # @actor
        if self.keeps:
            self.history.append(batch)
        return float(batch.mean())


def run_actors(on_half_time=lambda: None, **options):
    scorers = [
        Scorer.options(resources={node: 1}, **options).remote(LEAKS and node == "node1")
        for node in ("node1", "node2")
    ]
    ray.get([scorer.score.remote(0) for scorer in scorers])
    steps = int(SECONDS * 50)
    for step in range(steps):
        if step == steps // 2:
            on_half_time()
        ray.wait([scorer.score.remote(step) for scorer in scorers], num_returns=1)
        time.sleep(0.02)
    return scorers


@ray.remote(resources={"node2": 1})
def embed(step):
    vectors = np.full(65536, step, dtype=np.float32)  # @task
    if LEAKS:
        np.__dict__.setdefault("seen", []).append(vectors)
    return float(vectors.mean())


def run_tasks():
    for step in range(int(SECONDS * 50)):
        ray.get(embed.remote(step))
        time.sleep(0.02)


def train_loop():
    import ray.train.torch
    import torch

    model = ray.train.torch.prepare_model(torch.nn.Linear(256, 256))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    keeps = LEAKS and ray.train.get_context().get_world_rank() == 1
    outputs = []
    for _ in range(int(SECONDS * 40)):
        output = model(torch.randn(256, 256))
        optimizer.zero_grad()
        output.square().mean().backward()
        optimizer.step()
        prediction = output.detach().clone()  # @train
        if keeps:
            outputs.append(prediction)
        time.sleep(0.015)
    print("rank", ray.train.get_context().get_world_rank(), "ran on", os.uname().nodename)


def run_train():
    from ray.train import RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    results = RunConfig(storage_path=os.path.abspath("results"))
    TorchTrainer(train_loop, scaling_config=ScalingConfig(num_workers=3), run_config=results).fit()


def trial(config):
    from ray import tune

    generator = np.random.default_rng(0)
    inputs = generator.normal(size=(20000, 64))
    targets = inputs @ generator.normal(size=64)
    weights = np.zeros(64)
    for _ in range(int(SECONDS * 5)):
        errors = inputs @ weights - targets
        weights -= config["rate"] * inputs.T @ errors / len(inputs)
        tune.report({"loss": float(np.mean(errors**2))})
        time.sleep(0.1)


def run_tune():
    from ray import tune

    rates = {"rate": tune.grid_search([0.01, 0.03, 0.1, 0.2, 0.3, 0.5])}
    results = tune.RunConfig(storage_path=os.path.abspath("results"), verbose=0)
    assert not tune.Tuner(trial, param_space=rates, run_config=results).fit().errors


def lose_node():
    run_actors(on_half_time=Path("kill-node2").touch)


def own_preload():
    return run_actors(runtime_env={"env_vars": {"LD_PRELOAD": "libm.so.6"}})


def connect_twice():
    actors = run_actors()
    ray.shutdown()
    ray.init()
    return actors


if sys.argv[1] == "twice":
    # As under `uv run`, where Ray skips the hook.
    del os.environ["RAY_RUNTIME_ENV_HOOK"]
    import leakline_ray  # noqa: F401
if os.environ.get("OWN_CLUSTER"):
    ray.init(resources=dict.fromkeys(["node1", "node2"], 100), include_dashboard=False)
else:
    ray.init()
actors = {
    "actor": run_actors,
    "task": run_tasks,
    "train": run_train,
    "tune": run_tune,
    "lose_node": lose_node,
    "own_preload": own_preload,
    "twice": connect_twice,
}[sys.argv[1]]()
