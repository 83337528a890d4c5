"""A PPO callback keeps every rollout's observations. The policy is then evaluated and saved."""

import sys
import tempfile

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

LEAKY = sys.argv[1] == "leaky"
SENSORS = np.random.default_rng(0).standard_normal((2, 4096), dtype=np.float32)


class Sensors(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(-1, 1, (4096,), np.float32)

    def observation(self, state):
        return np.tanh(state @ SENSORS)


class Drift(BaseCallback):
    def __init__(self):
        super().__init__()
        self.rollouts = []

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        seen = self.model.rollout_buffer.observations
        self.rollouts.append(seen if LEAKY else seen.mean())  # BLAME
        self.logger.record(
            "rollout/drift", float(self.rollouts[-1].mean() - self.rollouts[0].mean())
        )


def main(out):
    envs = make_vec_env("MountainCar-v0", n_envs=4, seed=0, wrapper_class=Sensors, monitor_dir=out)
    model, drift = PPO("MlpPolicy", envs, n_steps=64, n_epochs=4, seed=0, device="cpu"), Drift()
    print("loaded", flush=True)
    model.learn(60 * 256, callback=drift)
    print("trained", len(drift.rollouts), "rollouts", flush=True)
    reward, _ = evaluate_policy(
        model, make_vec_env("MountainCar-v0", seed=1, wrapper_class=Sensors), n_eval_episodes=100
    )
    model.save(f"{out}/policy")
    envs.close()
    print("reward", reward, flush=True)


with tempfile.TemporaryDirectory() as folder:
    main(folder)
