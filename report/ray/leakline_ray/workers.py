"""The variables under which Ray starts a job's workers."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from ray.job_config import JobConfig

from .settings import SETTINGS


def _hash_of(text: str) -> int:
    """The same as hash_text in interpose/format/settings.h."""
    value = 0xCBF29CE484222325
    for byte in os.fsencode(text):
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def membership_in(folder: str) -> str:
    """The value of LEAKLINE_JOB that makes one job of all the workers that write there."""
    return f"{SETTINGS['job']}:0:{_hash_of(folder)}"


def preload_in_workers(job_config: JobConfig, folder: str) -> str:
    """Returns the LD_PRELOAD that the workers would have had. Ray expands it on each node."""
    runtime_env = dict(job_config.runtime_env)
    variables = dict(runtime_env.get("env_vars") or {})
    users_preload: str = variables.get("LD_PRELOAD", "${LD_PRELOAD}")
    variables.update(SETTINGS["variables"])
    variables.update(
        LD_PRELOAD=f"{SETTINGS['library']}:{users_preload}",
        LEAKLINE_OUT=folder,
        LEAKLINE_JOB=membership_in(folder),
        LEAKLINE_QUIET="1",
    )
    job_config.set_runtime_env({**runtime_env, "env_vars": variables})
    return users_preload


def has_started_raylet(socket: str) -> bool:
    """Whether this job has started its node of the cluster, whose workers it then traces anyway."""
    ours = os.fsencode(f"LEAKLINE_JOB={os.environ.get('LEAKLINE_JOB')}")
    option = os.fsencode(f"--raylet_socket_name={socket}")
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if option in (process / "cmdline").read_bytes().split(b"\0"):
                return ours in (process / "environ").read_bytes().split(b"\0")
    return False
