"""Opens ten descriptors in a second interpreter, without the GIL as os.open does."""

import importlib
import os
import sys


def leak():
    for _ in range(10):
        os.open("/dev/null", os.O_RDONLY)  # @leak


if __name__ == "__main__":
    name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = importlib.import_module(name)
    inner = interpreters.create()
    path = f"import sys; sys.path.insert(0, {os.path.dirname(__file__)!r})"
    interpreters.run_string(inner, f"{path}; import subinterpreter; subinterpreter.leak()")
    interpreters.destroy(inner)
