"""A loop is quiet for as many seconds as the argument says, and then leaks until end of input."""

import select
import sys
import time

kept = []
onset = time.monotonic() + float(sys.argv[1])
while not select.select([sys.stdin], [], [], 0.02)[0]:
    batch = b"x" * 100_000  # @batch
    if time.monotonic() >= onset:
        if not kept:
            print("leaking", flush=True)
        kept.append(batch)
