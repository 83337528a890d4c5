"""Traces as hostile input, and as files that hold private paths."""

import json
import os
import random
import re
import stat
import struct

import pytest

from harness import LIBRARY, line_of, wait_until

SOURCE = "native/hundred_bytes.c"
EXTREMES = "native/extremes.c"
LEAK = line_of(SOURCE, "leak")
VERSION_OFFSET = 8  # after the magic number
RAW_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\udc80-\udcff]")


def newer(content):
    return content[:VERSION_OFFSET] + struct.pack("<I", 9999) + content[VERSION_OFFSET + 4 :]


DAMAGE = {
    "empty": lambda content: b"",
    "cut_in_the_header": lambda content: content[:20],
    "cut_in_the_records": lambda content: content[: len(content.rstrip(b"\0")) - 16],
    "foreign": lambda content: b"\x7fELF" + random.Random(0).randbytes(100000),
    "overwritten": lambda content: content[:16] + b"\xff" * (len(content) - 16),
    "newer": newer,
}


@pytest.fixture
def two_ledgers(tracer, build):
    """A trace of two processes, and the ledger of one."""
    folder = tracer.preload(build(SOURCE)).expect(0).folder
    (victim,) = folder.glob("*.ledger")
    tracer.preload(build(SOURCE), env={"LEAKLINE_OUT": folder}).expect(0)
    return folder, victim


def assert_named_and_survived(tracer, folder, victim):
    report = tracer.report(folder)
    assert not report.complete
    assert report.warns_of(victim.name)
    assert report.at(LEAK, "heap").count >= 1


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_ledger(tracer, two_ledgers, damage):
    folder, victim = two_ledgers
    victim.write_bytes(DAMAGE[damage](victim.read_bytes()))
    assert_named_and_survived(tracer, folder, victim)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero")])
def test_ledger_that_is_no_regular_file(tracer, two_ledgers, make):
    folder, victim = two_ledgers
    victim.unlink()
    make(victim)
    assert_named_and_survived(tracer, folder, victim)


def test_random_damage(tracer, two_ledgers, scale):
    folder, victim = two_ledgers
    original = victim.read_bytes()
    used = [index for index, byte in enumerate(original) if byte]
    for seed in range(scale(15, 500)):
        chance, content = random.Random(seed), bytearray(original)
        for index in chance.sample(used, 8):
            content[index] = chance.randrange(256)
        victim.write_bytes(content)
        assert tracer.report(folder).sites_at(LEAK, "heap"), f"seed {seed}"


def test_owner_only(tracer, build, tmp_path):
    script = 'umask 0; LD_PRELOAD="$0" LEAKLINE_OUT=trace exec "$1"'
    job = tracer.start("sh", "-c", script, LIBRARY, build("native/stepper.c"))
    job.ask("fork")
    tracer.cli("snapshot", "trace").expect(0)
    job.signal(10)
    wait_until(lambda: len(tracer.report("trace").snapshots) == 2, "a snapshot")
    job.finish().expect(0)
    for path in [tmp_path / "trace", *(tmp_path / "trace").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_planted_symlinks_are_not_followed(tracer, build, tmp_path):
    target = tmp_path / "target"
    target.mkdir()
    job = tracer.start_preloaded(build("native/stepper.c"))
    job.ask("block")
    for number in (1, 2):
        (job.folder / f"snapshot-{number}").symlink_to(target)
    job.signal(10)
    job.ask("block")
    tracer.cli("snapshot", job.folder)
    job.finish().expect(0)
    assert not list(target.iterdir())


def test_no_environment_values_or_heap_contents(tracer, build):
    secret = "correct-horse-battery-staple"
    result = tracer.preload(build(EXTREMES), "secret", env={"SECRET": secret}).expect(0)
    assert result.report.total("heap") == (1, len(secret) + 1)
    for path in result.folder.rglob("*"):
        assert path.is_dir() or secret.encode() not in path.read_bytes()


def test_hostile_names_are_escaped(tracer, build):
    name = os.fsdecode(b'start\x1b[2J\x07\r\xc2\x9b\xff\xfe"\\end')
    result = tracer.preload(build(EXTREMES), "open", name, env={"LEAKLINE_QUIET": None}).expect(0)
    text = tracer.text(result.folder, "--top", 5)
    as_json = tracer.text(result.folder, "--format", "json")
    assert "\\end" in text and "\\end" in as_json
    for output in (result.stderr, text, as_json):
        assert not RAW_CONTROL.search(output)
    (site,) = json.loads(as_json)["sites"]
    assert site["names"][0].endswith("end")


def test_long_path(tracer, build, tmp_path):
    folder = tmp_path.joinpath(*["d" * 200] * 15)
    folder.mkdir(parents=True)
    (site,) = tracer.trace(build(EXTREMES), "open", folder / "file").sites
    assert site["names"] == [str(folder / "file")]


def test_deep_stack_is_whole(tracer, build):
    (site,) = tracer.trace(build(EXTREMES), "deep", 200).sites
    assert sum(frame["function"] == "descend" for frame in site["stack"]) == 201
    assert "main" in (frame["function"] for frame in site["stack"])


def test_stack_beyond_the_limit_keeps_its_inner_end(tracer, build):
    (site,) = tracer.trace(build(EXTREMES), "deep", 50000).sites
    assert line_of(EXTREMES, "bottom").matches(site["stack"][0])
