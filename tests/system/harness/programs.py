"""Compiles the programs in tests/programs and finds their marked lines."""

import fcntl
import hashlib
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from .locations import PROGRAMS


class Line(NamedTuple):
    file: str  # without its folder, which JVM frames do not have
    number: int

    def __str__(self):
        return f"{self.file}:{self.number}"

    def matches(self, frame):
        return bool(frame) and (Path(frame["file"] or "").name, frame["line"]) == self


def lines_of(source, marker):
    """The lines with a `@marker` comment, or else those with an `is("marker")` call."""
    path = PROGRAMS / source
    text = path.read_text().splitlines()
    for pattern in (rf"(#|//) @{marker}\b", rf'\bis\("{marker}"\)'):
        found = [Line(path.name, n) for n, line in enumerate(text, 1) if re.search(pattern, line)]
        if found:
            return found
    raise LookupError(f"{source} has no line marked {marker}")


def line_of(source, marker):
    (line,) = lines_of(source, marker)
    return line


class Builder:
    # Unoptimised, so that equal calls on different lines stay apart, yet without frame pointers.
    PLAIN = ("-O0", "-fno-builtin", "-fomit-frame-pointer")

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, source, *flags):
        path = PROGRAMS / source
        return self.once(path.stem, [source, *flags], lambda to: self.compile(path, to, *flags))

    def library(self, source, *flags):
        path, flags = PROGRAMS / source, ("-O2", "-shared", "-fPIC", *flags)
        name = f"lib{path.stem}.so"
        return self.once(name, [source, *flags], lambda to: self.compile(path, to, *flags))

    def classes(self, *sources):
        """Compiles Java or Scala sources, and returns their class path."""

        def make(folder):
            folder.mkdir(exist_ok=True)
            compiler = ["scalac"] if sources[0].endswith(".scala") else ["javac", "-g"]
            subprocess.run([*compiler, "-d", folder, *(PROGRAMS / s for s in sources)], check=True)

        return self.once("classes", sources, make)

    def compile(self, source, output, *flags):
        """Compiles afresh, for tests that change the source or the binary."""
        compiler = ["c++", "-std=c++20"] if source.suffix == ".cpp" else ["cc", "-D_GNU_SOURCE"]
        common = ["-g", "-pthread", "-Wl,--build-id", f"-I{PROGRAMS}"]
        subprocess.run(
            [*compiler, *common, source, *(flags or self.PLAIN), "-o", output], check=True
        )
        return output

    def once(self, name, key, make):
        """Calls make(path) for the first of the workers that asks, and returns that path."""
        folder = self.folder / hashlib.sha256(repr(key).encode()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "done").exists():
                make(folder / name)
                (folder / "done").touch()
        return folder / name
