"""usage: python uses_a_pool.py LIBRARY on|off"""

import ctypes
import sys
import time

take, is_off = ctypes.CDLL(sys.argv[1]).pool_take, sys.argv[2] == "off"
for _ in range(150):
    take(2 << 20, False, is_off)  # @temporary
    take(1 << 20, True, is_off)  # @kept
    time.sleep(0.01)
