"""A reward function forks a checker, kills it when it overruns, and never waits for it.
Kind: child. Per step: 1 zombie process; no memory and no descriptor.
The zombies pass to the init process when the trainer exits."""

import os
import signal
import sys
import time


def score(leaky):
    pid = os.fork()  # @acquire
    if pid == 0:
        signal.alarm(5)
        signal.pause()
        os._exit(0)
    time.sleep(0.025)  # the checker's time limit, which also paces the step
    os.kill(pid, signal.SIGKILL)
    if not leaky:
        os.waitpid(pid, 0)


def main(leaky, steps):
    for _ in range(steps):
        score(leaky)
    print("scored", steps, "answers")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("leaky", "fixed"):
        sys.exit(f"usage: {sys.argv[0]} leaky|fixed [STEPS]")
    main(sys.argv[1] == "leaky", int(sys.argv[2]) if len(sys.argv) == 3 else 200)
