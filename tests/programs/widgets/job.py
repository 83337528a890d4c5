"""usage: job.py LIBWIDGET LIBCLIENT. Loads both late, unloads them, loads them again, and leaks."""

import _ctypes
import ctypes
import sys
import time

assert not hasattr(ctypes.CDLL(None), "widget_new"), "nothing defines that name yet"
for _ in range(2):
    client = ctypes.CDLL(sys.argv[2])
    assert client.use_widgets()
    assert not hasattr(ctypes.CDLL(None), "widget_new"), "its library is not a global one"
    _ctypes.dlclose(client._handle)
    # This takes the place that the libraries had.
    ctypes.CDLL("libsqlite3.so.0")

library = ctypes.CDLL(sys.argv[1])
for _ in range(100):
    library.widget_new(65536)  # @leak
    time.sleep(0.02)
