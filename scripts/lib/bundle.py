"""Copies the libraries that the portable command needs, and the notices of all that it is made of.

usage: bundle.py ENVIRONMENT PREFIX
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from pathlib import Path

LINKED = ["libdw.so.1", "libelf.so.1", "libiconv.so.2", "libz.so.1"]
COMPILED_IN = ["cli11", "fmt", "nlohmann_json", "spdlog"]


def with_dependencies(environment: Path) -> set[str]:
    """The environment has no glibc of its own, which has to be the host's."""
    found: set[str] = set()
    wanted = list(LINKED)
    while wanted:
        library = environment / "lib" / wanted.pop()
        if library.name not in found and library.exists():
            found.add(library.name)
            command = [str(environment / "bin/patchelf"), "--print-needed", str(library)]
            wanted += subprocess.check_output(command, text=True).split()
    return found


def main(environment: Path, prefix: Path) -> None:
    packages = [json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json")]
    owners = {file: package for package in packages for file in package["files"]}
    parts = {package["name"]: package for package in packages if package["name"] in COMPILED_IN}
    for name in with_dependencies(environment):
        shutil.copy(environment / "lib" / name, prefix / "libexec/leakline")
        parts[name] = owners[f"lib/{name}"]

    notices = prefix / "share/doc/leakline/bundled"
    with (notices / "SOURCES").open("a") as sources:
        for part, package in sorted(parts.items()):
            folder = Path(package["extracted_package_dir"]) / "info/licenses"
            texts = [path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()]
            if not texts:
                sys.exit(f"{folder} has no licence. Remove {environment} and run this again.")
            (notices / f"{package['name']}.copyright").write_bytes(b"\n".join(texts))
            origin = f"conda-forge's build {package['build']} of release {package['version']}"
            print(f"{part}: {package['name']}, {origin}, under {package['license']}", file=sources)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
