"""Starts three Ray nodes on loopback, runs a command on the first, and exits as that does.

Run it in network, host-name, mount and pid namespaces of its own. Each node gets its own name and
its own folder for ledgers, so that only Ray can carry a summary. When the file `kill-node2`
appears, that node is killed. HIDE_ON_NODE2 names a folder that this node lacks. With OWN_CLUSTER
it starts no node, and leaves that to the command.
"""

import http.server
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


class Sink(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def mount_empty(folder):
    subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)


def keep_ray_to_itself():
    """Ray would send usage reports, ask clouds for metadata, and aim a socket at a DNS server."""
    assert [name for _, name in socket.if_nameindex() if has_address(name)] == ["lo"]
    sink = http.server.HTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    mount_empty("/mnt")
    for folder in "home", "ledgers":
        os.mkdir(f"/mnt/{folder}")
    Path("/mnt/home/ray_bootstrap_config.yaml").write_text("{}\n")
    # Names are looked up in this file alone.
    Path("/mnt/hosts").write_text("127.0.0.1 localhost node0 node1 node2\n")
    Path("/mnt/nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    for name in "hosts", "nsswitch.conf":
        subprocess.run(["mount", "--bind", f"/mnt/{name}", f"/etc/{name}"], check=True)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ.update(
        HOME="/mnt/home",
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL=f"http://127.0.0.1:{sink.server_port}/",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_TMPDIR="/mnt",  # the path of a socket has to be short
        GLOO_SOCKET_IFNAME="lo",
        OMP_NUM_THREADS="1",
    )


def has_address(interface):
    return b"inet" in subprocess.check_output(["ip", "address", "show", interface])


def add_node(cluster, name):
    """Only the thread that starts the node enters its namespaces."""

    def start():
        os.unshare(os.CLONE_NEWUTS | os.CLONE_NEWNS)
        socket.sethostname(name)
        mount_empty("/mnt/ledgers")
        if name == "node2" and "HIDE_ON_NODE2" in os.environ:
            mount_empty(os.environ["HIDE_ON_NODE2"])
        return cluster.add_node(num_cpus=1, resources={name: 100}, include_dashboard=False)

    with ThreadPoolExecutor(1) as starter:
        return starter.submit(start).result()


def main():
    keep_ray_to_itself()
    socket.sethostname("node0")
    if os.environ.get("OWN_CLUSTER"):
        return subprocess.call(sys.argv[1:])
    from ray.cluster_utils import Cluster

    cluster = Cluster(shutdown_at_exit=False)
    cluster.add_node(num_cpus=1, resources={"node0": 100}, include_dashboard=False)
    for name in "node1", "node2":
        last = add_node(cluster, name)
    variables = {**os.environ, "RAY_ADDRESS": cluster.address, "LEAKLINE_LOCAL": "/mnt/ledgers"}
    driver = subprocess.Popen(sys.argv[1:], env=variables)
    while driver.poll() is None:
        if last and os.path.exists("kill-node2"):
            cluster.remove_node(last, allow_graceful=False)
            last = None
        time.sleep(0.1)
    return driver.returncode


# The pid namespace ends with this process, and takes the cluster with it.
os._exit(main())
