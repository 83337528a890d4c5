"""Runs in the driver: keeps an actor on each node, and saves what those return in the trace."""

from __future__ import annotations

import contextlib
import json
import os
import re
import secrets
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray._private.node import Node
from ray.actor import ActorHandle
from ray.job_config import JobConfig
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from . import node as node_module
from . import workers
from .settings import SETTINGS

_SECONDS_BETWEEN_POLLS = 2
_SECONDS_FOR_LAST_SUMMARIES = 180
# Ray's memory monitor may kill our actor rather than the job's.
_MOST_STARTS = 4
_TRACE = Path(SETTINGS["trace"])


@dataclass
class _Node:
    id: str
    host: str
    actor: Any = None
    answer: Any = None  # the reference to one that is on its way
    starts: int = 0
    summary: str = ""  # the name of its file
    gap: str = ""
    is_done: bool = False


def _write(name: str, contents: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=_TRACE, prefix=".draft-", delete=False) as draft:
        draft.write(contents)
    os.replace(draft.name, _TRACE / name)


def _in_file_names(host: str) -> str:
    return re.sub(r"[^!-.0-~]", "_", host)


class Collector:
    """For one connection to a cluster. No failure in here may reach the user's code."""

    def __init__(self) -> None:
        self._token = secrets.token_hex(8)
        self._folder = os.path.join(SETTINGS["node_folders"], f"leakline-ray-{self._token}")
        self._users_preload: str | None = None  # None unless the workers have been told of us
        self._nodes: dict[str, _Node] = {}
        self._dead_before: set[str] = set()
        self._failure = ""
        self._saved = b""
        self._is_ending = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="leakline", daemon=True)

    @contextlib.contextmanager
    def _recording_failure(self, is_last: bool = False) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._failure = self._failure or f"{type(error).__name__}: {error}"[:300]
        with contextlib.suppress(OSError):
            self._save_list(is_last)

    def prepare(self, node: Node, job_config: JobConfig) -> None:
        with self._recording_failure():
            if not workers.has_started_raylet(node.raylet_socket_name):
                self._users_preload = workers.preload_in_workers(job_config, self._folder)

    def start(self) -> None:
        with self._recording_failure():
            if self._users_preload is not None:
                ray.cloudpickle.register_pickle_by_value(node_module)
                self._actor_class = ray.remote(node_module.LeaklineNode)
                self._dead_before = {node["NodeID"] for node in ray.nodes() if not node["Alive"]}
                self._thread.start()

    def finish(self) -> None:
        with self._recording_failure(is_last=True):
            if self._users_preload is None:
                self._list_nodes_outside_the_trace()
                return
            self._is_ending.set()
            self._thread.join()
            deadline = time.monotonic() + _SECONDS_FOR_LAST_SUMMARIES
            for node in self._nodes.values():
                node.answer = None
            while True:
                self._exchange("finish")
                waiting = [node for node in self._nodes.values() if not node.is_done]
                if not waiting or time.monotonic() > deadline:
                    break
            for node in waiting:
                node.gap = f"sent no last summary within {_SECONDS_FOR_LAST_SUMMARIES} s"

    def _follow(self) -> None:
        while not self._failure:
            with self._recording_failure():
                self._exchange("poll")
            if self._is_ending.wait(max(_SECONDS_BETWEEN_POLLS, len(self._nodes) / 50)):
                return

    def _exchange(self, method: str) -> None:
        """Asks each node that has no question open, and takes the answers that come in a moment."""
        for entry in ray.nodes():
            if entry["NodeID"] in self._dead_before:
                continue
            node = self._nodes.setdefault(
                entry["NodeID"], _Node(entry["NodeID"], entry["NodeManagerHostname"])
            )
            if node.is_done:
                continue
            if not entry["Alive"]:
                node.gap, node.is_done = "left the cluster before the job ended", True
            elif node.answer is None:
                node.actor = node.actor or self._start_actor(node)
                node.answer = getattr(node.actor, method).remote()
        asked = {node.answer: node for node in self._nodes.values() if not node.is_done}
        for answer in (
            ray.wait(list(asked), num_returns=len(asked), timeout=0.5)[0] if asked else []
        ):
            self._take_answer(asked[answer], is_last=method == "finish")

    def _start_actor(self, node: _Node) -> ActorHandle:
        node.starts += 1
        untraced = {"LD_PRELOAD": self._users_preload, "LEAKLINE_JOB": ""}
        return self._actor_class.options(
            num_cpus=0,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False),
            runtime_env={"env_vars": untraced},
        ).remote(SETTINGS, self._folder, workers.membership_in(self._folder))

    def _take_answer(self, node: _Node, is_last: bool) -> None:
        answer, node.answer = node.answer, None
        try:
            summary, gap = ray.get(answer)
        except ray.exceptions.RayError as error:
            node.actor = None
            if node.starts >= _MOST_STARTS:
                cause = str(error).strip().splitlines()[-1][:200]
                node.gap, node.is_done = f"stopped answering before the job ended: {cause}", True
            return
        node.gap, node.is_done = node.gap or gap, is_last
        if summary:
            stem = f"{_in_file_names(node.host)}-{node.id[:8]}-{self._token}"
            _write(stem + SETTINGS["summary_ending"], summary)
            node.summary = stem + SETTINGS["summary_ending"]

    def _list_nodes_outside_the_trace(self) -> None:
        """Other machines may have joined the cluster that this job has started."""
        for entry in ray.nodes():
            host = entry["NodeManagerHostname"]
            if not any(
                path.name.startswith(_in_file_names(host) + "-") for path in _TRACE.iterdir()
            ):
                gap = (
                    "was not traced; start the cluster outside leakline, and only the driver in it"
                )
                self._nodes[entry["NodeID"]] = _Node(entry["NodeID"], host, gap=gap)

    def _save_list(self, is_finished: bool) -> None:
        nodes = [
            {"host": node.host, "summary": node.summary, "gap": node.gap}
            for node in self._nodes.values()
        ]
        # Workers that are the job's own descendants need no summaries.
        is_finished = is_finished or self._users_preload is None
        text = json.dumps({"nodes": nodes, "failure": self._failure, "finished": is_finished})
        if text.encode() != self._saved:
            _write(self._token + SETTINGS["list_ending"], text.encode())
            self._saved = text.encode()
