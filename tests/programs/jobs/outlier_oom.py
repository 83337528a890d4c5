"""np.array of strings pads every row to the longest, so one long article makes one step need
1.5 GB. A forked watchdog stands in for the OOM killer, and sends SIGKILL at 400 MB resident."""

import os
import signal
import sys
import time

import numpy as np


def start_watchdog(limit):
    job = os.getpid()
    if os.fork() == 0:
        while os.getppid() == job:
            with open(f"/proc/{job}/statm") as statm:
                if int(statm.read().split()[1]) * 4096 > limit:
                    os.kill(job, signal.SIGKILL)
                    break
            time.sleep(0.002)
        os._exit(0)


def read_chunk(number):
    articles = [f"article {number} {row} " * 12 for row in range(2000)]
    if number == 200:
        articles[700] = "a very long list " * 11000
    return articles


def main(fixed):
    start_watchdog(400 << 20)
    embeddings = np.ones((50000, 256), np.float32)
    for number in range(240):
        articles = read_chunk(number)
        chunk = np.array(articles, dtype=object if fixed else None)  # BLAME
        embeddings[len(chunk[0])] += 1
        time.sleep(0.02)


main(sys.argv[1] == "fixed")
