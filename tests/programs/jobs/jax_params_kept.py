"""Every step's parameters are kept. XLA allocates the outputs on its own threads."""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def step(w, x):
    return w - 0.01 * jax.grad(lambda w: jnp.mean(jnp.tanh(x @ w) ** 2))(w)


w, history = jnp.ones((128, 128)), []
for _ in range(1000):
    w = step(w, np.random.randn(512, 128).astype("f"))
    if sys.argv[1] == "leaky":
        history.append(w)  # BLAME
    time.sleep(0.004)
