"""Each rollout goes through a new SharedMemory block that is closed but never unlinked.
Kind: shm. Per step: 1 /dev/shm/leakcase_rollout_* file of 262,144 B; no descriptor, mapping or RSS.
Python's resource tracker process removes the files, with a warning, once the trainer has exited."""

import os
import sys
import time
from multiprocessing.shared_memory import SharedMemory

PREFIX = os.environ.get("SHM_PREFIX", "leakcase")
PAYLOAD = b"\x01" * 262144


def publish(name):
    block = SharedMemory(name, create=True, size=len(PAYLOAD))  # @acquire
    block.buf[:] = PAYLOAD
    block.close()


def consume(name, leaky):
    block = SharedMemory(name)
    reward = block.buf[0]
    block.close()
    if not leaky:
        block.unlink()
    return reward


def main(leaky, steps):
    total = 0
    for step in range(steps):
        name = f"{PREFIX}_rollout_{os.getpid()}_{step}"
        publish(name)
        total += consume(name, leaky)
        time.sleep(0.025)
    print("reward", total)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("leaky", "fixed"):
        sys.exit(f"usage: {sys.argv[0]} leaky|fixed [STEPS]")
    main(sys.argv[1] == "leaky", int(sys.argv[2]) if len(sys.argv) == 3 else 200)
