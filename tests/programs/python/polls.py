"""usage: polls.py HOW COUNT [LAST...]. Runs a helper COUNT times, and then the command LAST."""

import ctypes
import os
import subprocess
import sys

libc = ctypes.CDLL(None)
libc.popen.restype = ctypes.c_void_p


def fork():
    if os.fork() == 0:
        os._exit(0)
    os.wait()


def fork_and_exec():
    if os.fork() == 0:
        os.execv("/bin/true", ["/bin/true"])
    os.wait()


WAYS = {
    "subprocess": lambda: subprocess.run(["/bin/true"], check=True),
    "posix_spawn": lambda: os.waitpid(os.posix_spawn("/bin/true", ["/bin/true"], os.environ), 0),
    "system": lambda: os.system("/bin/true"),
    "popen": lambda: libc.pclose(ctypes.c_void_p(libc.popen(b"/bin/true", b"r"))),
    "fork": fork,
    "fork_and_exec": fork_and_exec,
}

if __name__ == "__main__":
    for _ in range(int(sys.argv[2])):
        WAYS[sys.argv[1]]()
    if sys.argv[3:]:
        subprocess.run(sys.argv[3:], check=False)
