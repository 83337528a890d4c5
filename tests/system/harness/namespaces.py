"""Gives a command a network, a host name or mounts of its own."""

import os
import subprocess

import pytest


def in_namespaces(*options, setup):
    """The words that run a command in new namespaces after `setup`."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    words = ["unshare", *as_root, *options, "sh", "-c", f'{setup} && exec "$@"', "sh"]
    probe = subprocess.run([*words, "true"], capture_output=True, text=True)
    if probe.returncode != 0:
        pytest.skip(f"cannot make namespaces: {probe.stderr}")
    return words
