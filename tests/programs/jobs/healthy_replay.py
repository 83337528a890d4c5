"""No leak: a replay buffer from np.zeros becomes resident only as it is written, so memory climbs
until it is full. `leaky` is that usual form; `fixed` touches the pages at the start."""

import sys
import time

import gymnasium
import numpy as np


def main(fixed):
    capacity = 8000
    frames = (np.ones if fixed else np.zeros)((capacity, 4, 84, 84), np.uint8)  # BLAME
    env, rng = gymnasium.make("CartPole-v1"), np.random.default_rng(0)
    env.reset(seed=0)
    for step in range(6000):
        state, _, done, cut, _ = env.step(env.action_space.sample())
        frames[step % capacity] = int(abs(state[0]) * 50)
        if done or cut:
            env.reset()
        if step % 10 == 0:
            frames[rng.integers(0, step + 1, 8)].max()
            time.sleep(0.008)


main(sys.argv[1] == "fixed")
