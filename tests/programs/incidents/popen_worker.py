"""A tuner sends jobs to one long-lived exec'd worker over two pipes, then ends it with SIGKILL.

The worker's reused reader and writer look guilty and are innocent. Leaks per job, in the worker
only: one 128 KiB heap block kept by a cache. No exit handler ever runs there.
usage: python popen_worker.py leaky|fixed [JOBS]
"""

import os
import pickle
import subprocess
import sys
import time

compiled = {}


def build(job):
    return bytearray(128 * 1024)  # @blame


def serve(variant, read_fd, write_fd):
    reader, writer = os.fdopen(read_fd, "rb"), os.fdopen(write_fd, "wb")
    while True:
        job = pickle.load(reader)
        compiled[job["id"] if variant == "leaky" else 0] = build(job)
        pickle.dump(job["id"], writer)
        writer.flush()


def tune(variant, jobs):
    worker_read, our_write = os.pipe()
    our_read, worker_write = os.pipe()
    command = [sys.executable, __file__, "worker", variant, str(worker_read), str(worker_write)]
    worker = subprocess.Popen(command, pass_fds=(worker_read, worker_write))
    os.close(worker_read)
    os.close(worker_write)
    with os.fdopen(our_read, "rb") as reader, os.fdopen(our_write, "wb") as writer:
        for job in range(jobs):
            pickle.dump({"id": job, "source": os.urandom(64 * 1024)}, writer)
            writer.flush()
            assert pickle.load(reader) == job
            time.sleep(0.01)
        worker.kill()
        worker.wait()


if sys.argv[1] == "worker":
    serve(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
else:
    tune(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 400)
