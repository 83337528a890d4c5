"""Opens each file that the JSON list on stdin names, for appending, and leaves it there."""

import json
import os
import sys

for path in json.load(sys.stdin):
    if os.path.exists(path):
        open(path).read()
    open(path, "a").close()
