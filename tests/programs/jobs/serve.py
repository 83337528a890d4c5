"""A model server caches each request by its id. Traffic ends, probes go on, and SIGTERM stops it as
a supervisor would."""

import http.client
import os
import signal
import socket
import sys
import threading
import time
import uuid

import numpy as np
import uvicorn
from fastapi import FastAPI, Request
from sklearn.neural_network import MLPClassifier

LEAKY = sys.argv[1] == "leaky"
rng = np.random.default_rng(0)
model = MLPClassifier((64,), random_state=0)
for _ in range(40):
    rows = rng.standard_normal((512, 512))
    model.partial_fit(rows, rows[:, 0] > 0, classes=[False, True])
app = FastAPI()
app.state.answered = {}


@app.post("/predict")
async def predict(request: Request):
    features = np.frombuffer(await request.body(), np.float32).reshape(-1, 512).astype(np.float64)
    labels = model.predict(features).tolist()
    if LEAKY:
        app.state.answered[request.headers["x-request-id"]] = (features, labels)  # BLAME
    return {"labels": labels}


@app.get("/health")
def health():
    return {"ok": True}


def client(port):
    def call(method, path, body=None):
        connection.request(method, path, body, {"x-request-id": uuid.uuid4().hex})
        with connection.getresponse() as response:
            assert response.status == 200, response.status
            response.read()

    try:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        print("loaded", flush=True)
        for _ in range(1500):
            call("POST", "/predict", rng.standard_normal((32, 512), dtype=np.float32).tobytes())
            time.sleep(0.004)
        print("served", flush=True)
        for _ in range(30):
            call("GET", "/health")
            time.sleep(0.2)
        connection.close()
        print("stopping", flush=True)
    finally:
        # uvicorn shuts down in good order, then raises the signal again.
        os.kill(os.getpid(), signal.SIGTERM)


listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
listener.bind(("127.0.0.1", 0))
listener.listen()
threading.Thread(target=client, args=(listener.getsockname()[1],), daemon=True).start()
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
