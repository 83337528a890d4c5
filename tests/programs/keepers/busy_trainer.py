"""A trainer with eight leaks. Weak references and bounded containers point to the same objects."""

import collections
import functools
import weakref

import numpy as np
import torch
from pace import steps
from torch import nn

ATTENTION = {}
recent = collections.deque(maxlen=8)
watched = weakref.WeakValueDictionary()


class Meter:
    def __init__(self):
        self.values, self.last = [], None

    def update(self, value):
        self.last = value
        self.values.append(value)  # @fills_values


class Recorder:
    def __init__(self):
        self.outputs = []

    def __call__(self, module, inputs, output):
        copy = output.detach().clone()  # @outputs
        self.outputs.append(copy)  # @fills_outputs


class Corpus:
    def __init__(self):
        self.decoded = {}

    def __getitem__(self, index):
        sample = np.random.rand(64, 128).astype("f")  # @decoded
        self.decoded[index] = sample  # @fills_decoded
        return sample


@functools.cache
def mask_for(step):
    return torch.ones(128, 128)  # @cache


@functools.lru_cache(maxsize=4)
def newest(key):
    return ATTENTION[key]


def validate():
    scores = np.ones(8000)  # @failures
    raise ArithmeticError(scores.size)


def train():
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Linear(128, 256), nn.Tanh(), nn.Linear(256, 128))
    probe = nn.Sequential(nn.Linear(128, 256), nn.Tanh(), nn.Linear(256, 1))
    model[1].register_forward_hook(Recorder())
    optimizer = torch.optim.Adam(model.parameters())
    corpus, meter, history, failures, heads = Corpus(), Meter(), [], [], []
    for step in steps():
        batch = torch.from_numpy(corpus[step])
        output = model(batch)
        optimizer.zero_grad()
        output.square().mean().backward()
        optimizer.step()
        loss = probe(batch).mean()  # @history
        history.append(loss)  # @fills_history
        errors = output.detach() - batch  # @values
        meter.update(errors)
        weights = batch.softmax(1)  # @ATTENTION
        ATTENTION[step] = weights  # @fills_ATTENTION
        image = np.full((100, 100), step, "f")  # @heads
        heads.append(image[0])  # @fills_heads
        try:
            validate()
        except ArithmeticError as error:
            failures.append(error)  # @fills_failures
        recent.append((loss, errors, weights, image, mask_for(step), newest(step)))
        watched[step], watched[-step] = loss, weights


train()
