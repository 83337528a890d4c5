"""The user's own package is in site-packages, and is started by a console script. It has two
unrelated leaks."""

import pathlib
import sys
import tempfile

SOURCE = """import time
preds, logs = [], []
def update(leaky):
    batch = bytearray(160_000)
    if leaky:
        preds.append(batch)  # BLAME
def log(leaky):
    file = open("/dev/null", "w")
    logs.append(file) if leaky else file.close()  # BLAME
def main(leaky):
    for step in range(200):
        update(leaky)
        log(leaky)
        time.sleep(0.02)
"""
with tempfile.TemporaryDirectory() as prefix:
    site = pathlib.Path(prefix, "lib/python3.12/site-packages")
    (site / "mytrain").mkdir(parents=True)
    (site / "mytrain/__init__.py").write_text(SOURCE)
    sys.path.insert(0, str(site))
    from mytrain import main

    sys.exit(main(sys.argv[1] == "leaky"))
