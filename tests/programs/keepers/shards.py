"""Indexes mapped files without reading them, and leaks into a nested container."""

import mmap
import os
import tempfile

from pace import steps

records = []
for _ in range(32):
    with tempfile.TemporaryFile() as file:
        file.write(b"x" * (2 << 20))
        file.flush()
        view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    records += [view[start : start + 65536] for start in range(0, len(view), 65536)]

state = {"train": {"history": []}}
for step in steps():
    state["train"]["history"].append(os.urandom(65536))  # @leaks
    if step == 9:
        print(os.getpid(), flush=True)
