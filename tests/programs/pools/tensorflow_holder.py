"""Keeps 100 tensors of 1 MiB, among others that it drops, and waits."""

import sys

import tensorflow as tf

base = tf.random.normal((512, 512))
kept = []
for step in range(100):
    scratch = base * 2.0
    kept.append(scratch + float(step))  # @keeps
print("ready", flush=True)
sys.stdin.read()
