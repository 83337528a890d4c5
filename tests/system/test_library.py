"""What the library shows to the dynamic linker, and an installed copy."""

import re
import subprocess

from harness import BUILD, LIBRARY, ROOT, line_of

SOURCE = "native/hundred_bytes.c"


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_exports_are_the_listed_ones():
    lines = (ROOT / "interpose" / "exports.txt").read_text().splitlines()
    listed = {line.strip() for line in lines if line.strip() and not line.startswith("#")}
    symbols = (
        line.split() for line in output_of("nm", "-D", "--defined-only", LIBRARY).splitlines()
    )
    # Type A marks the name of a symbol version.
    assert {name.partition("@")[0] for _, kind, name in symbols if kind != "A"} == listed


def test_needs_only_an_old_glibc():
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-d", LIBRARY)))
    assert needed - {"ld-linux-x86-64.so.2"} == {
        "libc.so.6",
        "libpthread.so.0",
        "libdl.so.2",
        "librt.so.1",
    }
    versions = re.findall(
        r"Name: (\S+) +Flags",
        output_of("readelf", "--version-info", LIBRARY).partition("needs section")[2],
    )
    assert versions and max(int(version.split(".")[1]) for version in versions) <= 17


def test_moved_install(tracer, build, tmp_path):
    tracer.untraced("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix").expect(0)
    moved = (tmp_path / "prefix").rename(tmp_path / "moved")
    (library,) = moved.rglob("libleakline.so")
    leak = str(line_of(SOURCE, "leak"))

    command = [moved / "bin" / "leakline", "run", "--", "sh", "-c", '"$0"; cat /proc/$$/maps']
    result = tracer.untraced(*command, build(SOURCE)).expect(0)
    assert leak in result.stderr
    assert str(library) in result.stdout
    assert str(LIBRARY) not in result.stdout
    assert leak in tracer.untraced(build(SOURCE), env={"LD_PRELOAD": library}).expect(0).stderr
