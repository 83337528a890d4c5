"""A finding names the user's own line, whichever thread, package or allocator is in between."""

import shutil
import textwrap

import pytest

from harness import PROGRAMS, ci, environment, full_case, line_of

TRAINER = """\
import time
import helper
batches, logs = [], []
def update():
    batches.append(helper.make_batch())
def log():
    logs.append(open("/dev/null"))
def run():
    for _ in range(100):
        update()
        log()
        time.sleep(0.015)
"""
PROJECT = """\
[project]
name = "acme"
version = "1"
scripts = {acme-train = "acme.train:run"}
[tool.setuptools]
packages = ["acme"]
"""


def functions_of(report):
    return sorted((finding["blame"] or {}).get("function") or "" for finding in report.findings)


@pytest.fixture
def installed(tracer):
    """installed() makes a virtual environment, into which pip installs the trainer."""

    def install(*options):
        project, prefix = tracer.folder / "project", tracer.folder / "venv"
        (project / "acme").mkdir(parents=True)
        (project / "pyproject.toml").write_text(PROJECT)
        (project / "acme/__init__.py").touch()
        (project / "acme/train.py").write_text(TRAINER)
        (project / "acme/__main__.py").write_text("from acme.train import run\nrun()\n")
        venv = ["-m", "venv", "--system-site-packages", "--without-pip", prefix]
        tracer.untraced(environment("pools", "python"), *venv).expect(0)
        pip = ["-m", "pip", "install", "--no-index", "--no-build-isolation", *options, project]
        tracer.untraced(prefix / "bin/python", *pip).expect(0)
        helper = next(prefix.glob("lib/*/site-packages")) / "helper"
        (helper / "data").mkdir(parents=True)
        (helper / "__init__.py").write_text("from helper.data.batches import make_batch\n")
        (helper / "data/batches.py").write_text("def make_batch():\n    return bytearray(99999)\n")
        return prefix / "bin"

    return install


@ci
def test_an_installed_trainer(tracer, installed):
    folder = installed()
    result = tracer.check(folder / "acme-train").expect(1)
    assert functions_of(result.report) == ["log", "update"]
    assert functions_of(tracer.run(folder / "python", "-um", "acme").report) == ["log", "update"]

    def functions_with(*options):
        return functions_of(tracer.report(result.folder, *options))

    assert functions_with("--own", "helper") == ["log", "make_batch"]
    assert functions_with("--own", "helper", "--not-own", "helper.data") == ["log", "update"]
    assert functions_with("--own", tracer.folder) == ["log", "update"]
    assert "update" not in functions_with("--not-own", "acme")
    text = tracer.text(result.folder, "--not-own", "acme", "--not-own", folder, "--top", 5)
    assert "helper/…/batches.py:2" in text and "acme/train.py:7" in text
    assert "takes a folder" in tracer.cli("report", result.folder, "--own", "a*b").expect(2).stderr


@ci
def test_an_editable_install(tracer, installed):
    assert functions_of(tracer.run(installed("-e") / "acme-train").report) == ["log", "update"]


def test_the_plugin_goes_by_the_same_rule(tracer, python):
    (tracer.folder / "vendored.py").write_text("def make():\n    return bytearray(99999)\n")
    test = "import vendored\nkept = []\ndef test_it():\n    kept.append(vendored.make())\n"
    (tracer.folder / "test_it.py").write_text(test)
    for options, place in ([], "vendored.py:2"), (["--not-own", "vendored"], "test_it.py:4"):
        result = tracer.check(python, "-m", "pytest", options=["--pytest", *options]).expect(1)
        assert f"acquired at {place}" in result.stderr


@ci
def test_the_plugin_on_real_libraries(tracer):
    shutil.copy(PROGRAMS / "python/test_libraries.py", tracer.folder)
    python = environment("jobs", "python")
    result = tracer.check(python, "-m", "pytest", options=["--pytest"], env={"MPLBACKEND": "Agg"})
    leaky = {finding["test"].rpartition("::")[2] for finding in result.expect(1).report.findings}
    assert leaky == {"test_leaky_numpy", "test_leaky_arrow", "test_leaky_on_arrows_threads"}
    assert "not judged" not in result.stderr


@pytest.mark.parametrize("version", ["3.8", full_case("3.11"), "3.14", "3.14t"])
@ci
def test_small_objects(tracer, version):
    program = PROGRAMS / "python/small_leaks.py"
    report = tracer.run(environment(f"python-{version}", "python"), program).expect(0).report
    lines = sorted(finding["blame"]["line"] for finding in report.findings)
    assert lines == [line_of(program, mark).number for mark in ("long", "pairs")]
    assert not any(finding["approximate"] for finding in report.findings)
    # The arenas count them already.
    assert all(site["bytes"] == 0 for site in report.sites if site["pool"] == "python")


def test_a_native_librarys_thread(tracer, build):
    library = build.library("native/worker_library.c")
    client = build("native/worker_client.c", "-O0", library)
    result = tracer.check(client, options=["--not-own", library]).expect(1)
    [finding] = tracer.report(result.folder, "--not-own", library).findings
    assert finding["during"] and line_of("native/worker_client.c", "submits").matches(
        finding["blame"]
    )
    assert "acquired during worker_client.c" in result.stderr
    [finding] = result.report.findings
    assert not finding["during"] and finding["blame"]["function"] == "serve"


def test_rust_names_lose_their_hash(tracer):
    symbol = "_ZN4acme14Cache$LT$T$GT$6insert17h0123456789abcdefE"
    source = f"""
        #include <stdlib.h>
        void* insert(void) __asm__("{symbol}");
        void* insert(void) {{ return malloc(100); }}
        int main(void) {{ return !insert(); }}"""
    (tracer.folder / "named.c").write_text(textwrap.dedent(source))
    tracer.untraced("gcc", "named.c", "-o", "named").expect(0)
    [site] = tracer.trace("./named").sites
    assert site["stack"][0]["function"] == "acme::Cache<T>::insert"


@ci
def test_java_source_is_found_under_its_package(tracer):
    source = tracer.folder / "core/src/main/java/org/acme/Train.java"
    source.parent.mkdir(parents=True)
    source.write_text("""package org.acme;
        public class Train {
          public static void main(String[] arguments) throws Exception {
            var kept = new java.util.ArrayList<Object>();
            for (int i = 0; i < 100; i++, Thread.sleep(20))
              kept.add(new java.io.FileInputStream("/dev/null"));
          }
        }""")
    tracer.untraced("javac", "-d", "classes", source).expect(0)
    result = tracer.run("java", "-cp", "classes", "org.acme.Train").expect(0)
    assert "Train.java:6 in org.acme.Train.main:  kept.add(new java.io.File" in result.stderr
    assert functions_of(tracer.report(result.folder, "--not-own", "org.acme.*")) == [""]


def test_small_objects_in_exact_mode(tracer, python):
    program = PROGRAMS / "python/small_leaks.py"
    lines = sorted(
        each["blame"]["line"] for each in tracer.check(python, program).expect(1).report.findings
    )
    assert lines == [line_of(program, mark).number for mark in ("long", "pairs")]
