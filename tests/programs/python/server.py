"""Serves made-up requests until a signal or the end of its input stops it.

usage: python server.py leaky|fixed [reraise|status]
"""

import os
import select
import signal
import sys


def stop(number, _frame):
    if "status" in sys.argv:
        sys.exit(128 + number)
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


if len(sys.argv) > 2:
    signal.signal(signal.SIGTERM, stop)
replies = []
print(os.getpid(), flush=True)
while not select.select([sys.stdin], [], [], 0.01)[0]:
    reply = os.urandom(65536)  # @reply
    if sys.argv[1] == "leaky":
        replies.append(reply)
print("done")
sys.exit(7)
