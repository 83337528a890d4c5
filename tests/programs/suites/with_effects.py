"""Each test would notice a repeat or a collection. Those named test_leaks_* leak."""

import gc
import os
from pathlib import Path

cache, kept, finalized = {}, [], []
gc.disable()


class Node:
    def __del__(self):
        finalized.append(self)


def test_sends_mail():
    if not cache:
        cache["template"] = os.urandom(65536)
    with open("mail", "a") as mail:
        mail.write("sent\n")


def test_one_mail_was_sent():
    assert Path("mail").read_text() == "sent\n"


def test_makes_garbage():
    node = Node()
    node.parent = node


def test_nothing_has_collected_it():
    assert not finalized


def test_leaks_and_logs():
    os.open(os.devnull, os.O_RDONLY)
    with open("pids", "a") as log:
        print(os.getpid(), file=log)


def test_leaks_little_in_a_scratch_folder(tmp_path):
    (tmp_path / "scratch").write_text("")
    kept.append(os.urandom(65536))


class TestInstance:
    def test_stores_in_itself(self):
        self.data = os.urandom(1 << 20)
