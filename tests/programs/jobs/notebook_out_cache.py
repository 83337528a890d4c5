"""A notebook's Out[] cache keeps every frame that a cell displayed."""

import sys
import time

from jupyter_client.manager import KernelManager

LEAKY = sys.argv[1] == "leaky"
km = KernelManager(ip="127.0.0.1")
km.start_kernel()
kc = km.client()
kc.start_channels()
kc.wait_for_ready(60)


def cell(code):
    r = kc.execute_interactive(code, output_hook=lambda m: None, timeout=60)
    assert r["content"]["status"] == "ok", r["content"]


cell("import numpy as np, pandas as pd")
cell("def load(n):\n    raw = np.random.randn(n, 16)\n    return pd.DataFrame(raw)\n")
end = time.time() + 10
while time.time() < end:
    cell("df = load(5000)\n" + ("df" if LEAKY else "print(df.shape)"))  # BLAME
    time.sleep(0.1)
kc.stop_channels()
km.shutdown_kernel()
