"""Runs a module that takes a block from malloc on each of its lines, as a generated one may.

usage: python long_module.py LINES
"""

import sys

exec(compile("bytes(1000)\n" * int(sys.argv[1]), "generated.py", "exec"))
