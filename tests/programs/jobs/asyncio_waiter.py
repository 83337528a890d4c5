"""An inference server races each request against a task that waits for shutdown, and never
cancels the loser. The shutdown event keeps about 1 KB of small objects for each request."""

import asyncio
import json
import sys

import numpy as np

WEIGHTS = np.random.default_rng(0).standard_normal((32, 8))


async def predict(body):
    features = np.array(json.loads(body)["features"])
    await asyncio.sleep(0)
    return json.dumps({"scores": (features @ WEIGHTS).tolist()})


async def handle(body, shutdown, fixed):
    work = asyncio.create_task(predict(body))
    stopping = asyncio.create_task(shutdown.wait())  # ACQUIRES
    await asyncio.wait([work, stopping], return_when=asyncio.FIRST_COMPLETED)
    if fixed:
        stopping.cancel()  # BLAME
    return work.result()


async def main(fixed):
    shutdown = asyncio.Event()
    for wave in range(600):
        bodies = [json.dumps({"features": [wave * 0.5 + i] * 32}) for i in range(32)]
        await asyncio.gather(*(handle(body, shutdown, fixed) for body in bodies))
        await asyncio.sleep(0.005)
    shutdown.set()


asyncio.run(main(sys.argv[1] == "fixed"))
