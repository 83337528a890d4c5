"""Keeps blocks and descriptors in a process with a second thread, and prints the descriptors."""

import os
import threading
import time

threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
history, files = [], []
for step in range(400):
    history.append(bytearray(256 * 1024))  # @block
    if step % 4 == 0:
        files.append(os.open(os.devnull, os.O_RDONLY))  # @file
    time.sleep(0.01)
print(*files)
