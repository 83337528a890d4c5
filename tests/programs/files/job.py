"""Makes files under the temporary directory, in the way that its argument names."""

import ctypes
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time

DATA = os.urandom(64 << 10)
STEPS = 100
libc = ctypes.CDLL(None)


def steps():
    for step in range(STEPS):
        time.sleep(0.015)
        yield step


def write(path):
    with open(path, "wb") as file:
        file.write(DATA)


def new_file(folder=None):
    with tempfile.NamedTemporaryFile(suffix=".wav", delete=False, dir=folder) as file:  # @files
        file.write(DATA)
    return file.name


def files():
    return [new_file() for _ in steps()]


def folders():
    for _ in steps():
        folder = tempfile.mkdtemp()  # @folders
        os.mkdir(f"{folder}/inner")
        write(f"{folder}/inner/shard")
        new_file(folder)


def from_libc():
    for _ in steps():
        name = ctypes.create_string_buffer(b"partXXXXXX")
        descriptor = libc.mkstemp(name)  # @from_libc
        os.write(descriptor, DATA)
        os.close(descriptor)


def removed():
    for _ in steps():
        os.unlink(new_file())
        with tempfile.TemporaryDirectory() as folder:
            write(f"{folder}/shard")


def saved_atomically():
    for step in steps():
        os.replace(new_file(), f"checkpoint-{step}.pt")


def chosen_names():
    for step in steps():
        os.mkdir(f"epoch-{step}", 0o700)
        with open(f"events-{step}.log", "xb") as file:
            file.write(DATA)


def one_output_folder():
    folder = tempfile.mkdtemp()
    for _ in steps():
        new_file(folder)


def bounded_cache():
    cache = []
    for _ in steps():
        cache.append(new_file())
        if len(cache) > 30:
            os.unlink(cache.pop(0))


def removed_by_a_helper():
    for _ in steps():
        subprocess.run(["rm", new_file()], check=True)


def removed_after_the_worker():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        parts = pool.apply(files)
    for path in parts:
        os.unlink(path)


def removed_with_their_parent():
    os.mkdir("scratch")
    for _ in steps():
        new_file("scratch")
    shutil.rmtree("scratch")
    time.sleep(2)


os.chdir(tempfile.gettempdir())
globals()[sys.argv[1]]()
