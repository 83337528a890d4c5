"""Keeps 100 semaphores. Its only mallocs, and so its only pulses, come inside sem_open."""

import multiprocessing
import os
import time

context = multiprocessing.get_context("fork")
kept = [None] * 100
for index in range(100):
    kept[index] = context.Lock()  # @lock
    time.sleep(0.01)
os._exit(0)
