"""No leak: a jitted JAX loop trains a perceptron with momentum, and evaluates and saves it after
each epoch. The optional argument multiplies the length of the run."""

import os
import sys
import tempfile

import jax
import jax.numpy as jnp
import numpy as np

SIZES = [128, 256, 256, 10]
BATCH = 128


def initialize(key):
    keys = jax.random.split(key, len(SIZES) - 1)
    return [
        {"w": jax.random.normal(key, (m, n)) * (2 / m) ** 0.5, "b": jnp.zeros(n)}
        for key, m, n in zip(keys, SIZES, SIZES[1:])
    ]


def predict(params, x):
    for layer in params[:-1]:
        x = jax.nn.relu(x @ layer["w"] + layer["b"])
    return x @ params[-1]["w"] + params[-1]["b"]


def cross_entropy(params, x, y):
    return -jnp.mean(jnp.sum(jax.nn.log_softmax(predict(params, x)) * jax.nn.one_hot(y, 10), -1))


@jax.jit
def train_step(params, velocity, x, y):
    loss, grads = jax.value_and_grad(cross_entropy)(params, x, y)
    velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, grads)
    return jax.tree.map(lambda p, v: p - 0.01 * v, params, velocity), velocity, loss


@jax.jit
def accuracy(params, x, y):
    return jnp.mean(predict(params, x).argmax(-1) == y)


def main(scale):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((14_000, SIZES[0]), np.float32)
    y = (x @ rng.standard_normal((SIZES[0], 10))).argmax(-1)
    train_x, train_y, test_x, test_y = x[:12_800], y[:12_800], x[12_800:], y[12_800:]
    params = initialize(jax.random.key(0))
    velocity = jax.tree.map(jnp.zeros_like, params)
    history = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(round(30 * scale)):
            losses = []
            for rows in rng.permutation(len(train_x)).reshape(-1, BATCH):
                params, velocity, loss = train_step(params, velocity, train_x[rows], train_y[rows])
                losses.append(loss)
            score = float(accuracy(params, test_x, test_y))
            history.append({"loss": float(np.mean(losses)), "accuracy": score})
            np.savez(os.path.join(folder, "params.npz"), *jax.tree.leaves(params))
    print(f"accuracy {history[-1]['accuracy']:.2f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
