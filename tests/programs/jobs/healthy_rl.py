"""No leak: DQN learns CartPole from a replay buffer that is full early in the run. The optional
argument multiplies the length of the run."""

import collections
import copy
import os
import random
import sys
import tempfile

import gymnasium
import numpy as np
import torch
from torch import nn

BATCH = 64


def act(policy, state):
    with torch.no_grad():
        return policy(torch.as_tensor(state)).argmax().item()


def learn(policy, target, optimizer, replay):
    columns = zip(*random.sample(replay, BATCH))
    states, actions, rewards, next_states, ended = (torch.as_tensor(np.array(c)) for c in columns)
    values = policy(states).gather(1, actions.unsqueeze(1)).squeeze(1)
    with torch.no_grad():
        goals = rewards.float() + 0.99 * target(next_states).max(1).values * ~ended
    loss = nn.functional.smooth_l1_loss(values, goals)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def evaluate(policy):
    with gymnasium.make("CartPole-v1") as env:
        state, _ = env.reset(seed=0)
        total, done = 0, False
        while not done:
            state, reward, terminated, truncated, _ = env.step(act(policy, state))
            total += reward
            done = terminated or truncated
    return total


def main(scale):
    random.seed(0)
    torch.manual_seed(0)
    policy = nn.Sequential(
        nn.Linear(4, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 2)
    )
    target = copy.deepcopy(policy)
    optimizer = torch.optim.AdamW(policy.parameters(), lr=5e-4)
    replay = collections.deque(maxlen=500)
    best = 0
    with tempfile.TemporaryDirectory() as folder, gymnasium.make("CartPole-v1") as env:
        state, _ = env.reset(seed=0)
        env.action_space.seed(0)
        for step in range(1, round(4000 * scale) + 1):
            explore = random.random() < max(0.05, 1 - step / 3000)
            action = env.action_space.sample() if explore else act(policy, state)
            next_state, reward, terminated, truncated, _ = env.step(action)
            replay.append((state, action, reward, next_state, terminated))
            state = env.reset()[0] if terminated or truncated else next_state
            if len(replay) >= BATCH:
                learn(policy, target, optimizer, replay)
            if step % 200 == 0:
                target.load_state_dict(policy.state_dict())
            if step % 1000 == 0 and (score := evaluate(policy)) > best:
                best = score
                torch.save(policy.state_dict(), os.path.join(folder, "best.pt"))
    print(f"best return {best:.0f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
