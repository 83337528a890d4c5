"""Each package, installed outside the checkout and used by a user who is not root."""

import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from harness import LEAKLINE, PROGRAMS, ROOT, Report, Tracer, line_of

SOURCE = "incidents/popen_worker.py"
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so")


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture
def home():
    """A tracer in a folder that every user can reach, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="leakline-user-") as folder:
        tracer = Tracer(Path(folder))
        yield tracer
        tracer.clean_up()


def as_user(home, *command):
    words = []
    if os.geteuid() == 0:
        user = pwd.getpwnam("nobody")
        os.chown(home.folder, user.pw_uid, user.pw_gid)
        words = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    return home.untraced(*words, *command, env={"HOME": home.folder}).expect(0)


def unpack_deb(dist, folder):
    output_of("dpkg-deb", "--extract", *dist.glob("*.deb"), folder / "deb")
    return folder / "deb" / "usr"


def unpack_tarball(dist, folder):
    output_of("tar", "--extract", "--file", *dist.glob("*.tar.gz"), "--directory", folder)
    (tree,) = folder.glob("leakline-*")
    return tree.rename(folder / "moved")


def pip_install(what, folder, *options):
    output_of(sys.executable, "-m", "venv", folder / "venv")
    output_of(folder / "venv/bin/pip", "install", "--no-cache-dir", *options, what)
    return folder / "venv"


def install_wheel(dist, folder):
    return pip_install(*dist.glob("*.whl"), folder, "--no-index")


def install_wheel_into_a_target(dist, folder):
    pip_install(*dist.glob("*.whl"), folder, "--no-index", "--target", folder / "target")
    return folder / "target"


def install_from_git(dist, folder):
    return pip_install(f"git+file://{ROOT}", folder)


@pytest.mark.parametrize(
    "unpack",
    [
        unpack_deb,
        unpack_tarball,
        install_wheel,
        install_wheel_into_a_target,
        pytest.param(install_from_git, marks=pytest.mark.full),
    ],
)
def test_runs_the_main_job(dist, home, python, build, unpack):
    prefix = unpack(dist, home.folder)
    command = prefix / "bin" / "leakline"
    library = Path(as_user(home, command, "--library").stdout.strip())
    assert library.is_relative_to(prefix)
    script, line = shutil.copy(PROGRAMS / SOURCE, home.folder), line_of(SOURCE, "blame")
    job = [python, script, "leaky", 20]

    assert str(line) in as_user(home, command, "run", "-o", "trace", "--", *job).stderr
    report = Report(as_user(home, command, "report", "trace", "--format", "json").stdout)
    assert report.complete
    assert report.blocks_at(line, 128 * 1024 + 1) == 20
    assert str(line) in as_user(home, "env", f"LD_PRELOAD={library}", *job).stderr
    assert list(prefix.glob("share/man/man1/leakline.1*"))
    assert (prefix / "share/bash-completion/completions/leakline").is_file()


def test_deb_names_what_it_needs(dist):
    (deb,) = dist.glob("*.deb")
    needs = {word.split()[0] for word in output_of("dpkg-deb", "-f", deb, "Depends").split(",")}
    assert "libc6" in needs and "libunwind8" not in needs
    assert any(name.startswith("libdw1") for name in needs)


def test_every_package_has_the_commands_version(dist):
    version = output_of(LEAKLINE, "--version").split()[1]
    assert output_of("dpkg-deb", "-f", *dist.glob("*.deb"), "Version").strip() == version
    assert len([*dist.glob(f"leakline-{version}-*.whl"), *dist.glob(f"*-{version}-*.tar.gz")]) == 2


def test_tarball_needs_only_glibc(dist, home):
    prefix = unpack_tarball(dist, home.folder)
    command = prefix / "bin" / "leakline"
    found = dict(re.findall(r"(\S+) => (.*) \(", output_of("ldd", command)))
    carried = {name for name, path in found.items() if path.startswith(str(prefix))}
    assert carried == {name for name in found if not GLIBC.match(name)}

    notices = prefix / "share/doc/leakline/bundled"
    packages = dict(re.findall(r"^(\S+): (\S+),", (notices / "SOURCES").read_text(), re.M))
    compiled_in = {"libunwind-x86_64.so.8", "protozero", "cli11", "fmt", "nlohmann_json", "spdlog"}
    compiled_in |= {"prometheus-cpp", "civetweb", "pugixml", "utf8proc"}
    assert set(packages) == carried | compiled_in
    assert all((notices / f"{name}.copyright").stat().st_size > 0 for name in packages.values())


def test_the_wheel_is_small_and_changes_no_other_program(dist):
    (wheel,) = dist.glob("*-py3-none-manylinux*_x86_64.whl")
    assert wheel.stat().st_size < 15e6
    names = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name]
    # Nothing is where Python or the loader would find it by themselves.
    ours = r".*\.data/data/(bin/leakline|libexec/leakline/.*|share/.*leakline.*)"
    assert [name for name in names if not re.fullmatch(ours, name) and name[-1] != "/"] == []
