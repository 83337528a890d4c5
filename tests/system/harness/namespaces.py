"""Gives a command a network, a host name, mounts or an address space of its own."""

import os
import subprocess

from .tiers import machine_cannot


def in_namespaces(*options, setup):
    """The words that run a command in new namespaces after `setup`."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    words = ["unshare", *as_root, *options, "sh", "-c", f'{setup} && exec "$@"', "sh"]
    probe = subprocess.run([*words, "true"], capture_output=True, text=True)
    if probe.returncode != 0:
        machine_cannot(f"make namespaces: {probe.stderr}")
    return words


def with_fixed_addresses():
    """Older sanitizers crash when the kernel randomises addresses by more bits than they expect."""
    is_allowed = subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode == 0
    return ["setarch", "-R"] if is_allowed else []
