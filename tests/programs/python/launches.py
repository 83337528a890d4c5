"""usage: python launches.py STATIC_PROGRAM ARGUMENT..."""

import os
import shlex
import subprocess
import sys

static, *arguments = sys.argv[1:]
subprocess.run([static, *arguments], stderr=subprocess.DEVNULL)
subprocess.run([sys.executable, "-c", f"token = {arguments!r}"])
subprocess.run(["env", *(word for word in arguments if word.startswith("API")), "true"])
os.system(shlex.join(["/bin/true", *arguments]))
for _ in range(260):
    os.waitpid(os.posix_spawn("/bin/true", ["true", *arguments], os.environ), 0)
os.execv("/bin/sh", ["sh", "-c", shlex.join([":", *arguments])])
