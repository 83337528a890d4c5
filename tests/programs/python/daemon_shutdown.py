"""Exits while daemon threads allocate without the GIL, so their frames are freed under them."""

import ctypes
import os
import threading
import time

churn = ctypes.CDLL(os.environ["LIBSPIN"]).churn_forever


def descend(depth):
    return descend(depth - 1) if depth else churn()


for _ in range(3):
    threading.Thread(target=descend, args=(20,), daemon=True).start()
time.sleep(0.1)
print("ok")
