"""One cell of a notebook keeps every batch's features. Later cells evaluate and save, and the
kernel idles."""

import os
import sys
import tempfile
import time

from jupyter_client.manager import KernelManager

LEAKY = sys.argv[1] == "leaky"
IMPORTS = """
import joblib, numpy as np, pandas as pd
from sklearn.inspection import permutation_importance
from sklearn.linear_model import SGDClassifier
"""
LOAD = """
rng = np.random.default_rng(0)
data = pd.DataFrame(rng.standard_normal((20000, 32))).add_prefix("f")
labels = (data.f0 + data.f1 * data.f2 > 0).to_numpy()
basis = rng.standard_normal((32, 256)) / 8
def embed(frame):
    return np.tanh(frame.to_numpy() @ basis)
data.describe()
"""
TRAIN = f"""
model, history = SGDClassifier(loss="log_loss", random_state=0), []
for epoch in range(8):
    for start in range(0, 16000, 25):
        features, y = embed(data[start:start + 25]), labels[start:start + 25]
        model.partial_fit(features, y, classes=[False, True])
        history.append({"features" if LEAKY else "float(features.mean())"})  # BLAME
"""
EVALUATE = """
test = embed(data[16000:])
importance = permutation_importance(model, test, labels[16000:], n_repeats=8, random_state=0)
pd.Series(importance.importances_mean).nlargest(5)
"""
SAVE = "joblib.dump(model, 'model.joblib')"

with tempfile.TemporaryDirectory() as folder:
    os.environ.update(IPYTHONDIR=folder, JUPYTER_RUNTIME_DIR=folder)
    manager = KernelManager(ip="127.0.0.1")
    manager.start_kernel(cwd=folder)
    kernel = manager.client()
    try:
        kernel.start_channels()
        kernel.wait_for_ready(120)
        for name, code, pause in [
            ("imported", IMPORTS, 0),
            ("loaded", LOAD, 1),
            ("trained", TRAIN, 2),
            ("evaluated", EVALUATE, 1),
            ("saved", SAVE, 3),
        ]:
            reply = kernel.execute_interactive(code, output_hook=lambda message: None, timeout=300)[
                "content"
            ]
            assert reply["status"] == "ok", reply
            print(name, flush=True)
            time.sleep(pause)
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel()
