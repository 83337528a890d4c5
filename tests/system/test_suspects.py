"""Whose fault a leak is: a library's, with its version and the user's call, or the user's own."""

import json
import shutil
import subprocess
import xml.etree.ElementTree as ET

import pytest

from harness import PROGRAMS, environment, line_of, wait_until

JOB = "suspects/job.py"


def install(build, python, site, name, version):
    """As pip would, with the metadata that tells which files are the distribution's."""
    ask = [python, "-c", "import sysconfig; print(sysconfig.get_path('include'))"]
    include = subprocess.check_output(ask, text=True).strip()
    package = site / name.lower().replace("-", "")
    package.mkdir(parents=True)
    shutil.copy(PROGRAMS / "suspects/library.py", package / "__init__.py")
    shutil.copy(build.library("suspects/native.c", f"-I{include}"), package / "_native.so")
    metadata = site / f"{name.replace('-', '_')}-{version}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    files = (f"{package.name}/{file},,\r\n" for file in ("__init__.py", "_native.so"))
    (metadata / "RECORD").write_text("".join(files))


@pytest.fixture
def check(tracer, build, python):
    """Runs a scenario until a look has come to a conclusion."""

    def run(*arguments, python=python, options=()):
        site = tracer.folder / "home/someone/site-packages"
        install(build, python, site, "Fast-Ops", "1.2.3")
        install(build, python, site, "otherops", "4.5")
        job = tracer.start_under(
            "check", python, PROGRAMS / JOB, *arguments, options=options, env={"PYTHONPATH": site}
        )

        def has_concluded():
            looks = [json.loads(path.read_text()) for path in job.folder.glob("*.keepers")]
            seen = [sighting for look in looks for sighting in look["sightings"]]
            return any("keeper" in each or each["unreferenced"] for each in seen)

        wait_until(has_concluded, "a look that explains the leak")
        return job.finish().expect(1)

    return run


@pytest.mark.parametrize(
    ("scenario", "fault", "function", "type_"),
    [
        ("argument", "keeps-argument", "keep", "numpy.ndarray"),
        ("unnamed_argument", "keeps-argument", "keep", "numpy.ndarray"),
        ("list_argument", "keeps-argument", "keep", "list"),
        ("callback", "keeps-result", "drop_result", "str"),
        ("result", "never-releases", "make_and_keep", "bytes"),
        ("temporary", "never-releases", "drop_temporary", "bytes"),
        ("block", "never-releases", "drop_block", None),
        ("own_dict", "own-state", "solve", "fastops.Plan"),
        ("own_errors", "own-state", "retry", "ValueError"),
        ("own_cache", "own-state", "compile_plan", "fastops.Plan"),
        ("loggers", "own-state", "run_session", "logging.NullHandler"),
        ("descriptor", "never-releases", "run_command", None),
    ],
)
def test_a_librarys_leak_names_it_and_the_call(check, scenario, fault, function, type_):
    result = check(scenario)
    (finding,) = result.report.findings
    assert finding["suspect"] == {
        "package": "fast-ops",
        "version": "1.2.3",
        "function": function,
        "type": type_,
        "fault": fault,
    }
    assert line_of(JOB, scenario).matches(finding["blame"])
    assert "This is not your code: fast-ops 1.2.3 " in result.stderr
    assert finding["hint"] is None


@pytest.mark.parametrize(
    "scenario",
    ["users_list", "registered", "never_closed", "kept_readers", "never_freed", "handlers"],
)
def test_the_users_own_mistake_has_no_suspect(check, scenario):
    result = check(scenario)
    assert line_of(JOB, scenario).matches(result.report.findings[0]["blame"])
    assert [finding["suspect"] for finding in result.report.findings if finding["suspect"]] == []
    assert "not your code" not in result.stderr


def test_an_object_that_two_libraries_had_lists_both_and_blames_neither(check):
    result = check("two_libraries")
    (finding,) = result.report.findings
    assert finding["suspect"] is None and finding["leaked_type"] == "numpy.ndarray"
    assert line_of(JOB, "new_batch").matches(finding["blame"])
    assert [(each["package"], each["line"]["line"]) for each in finding["recipients"]] == [
        ("otherops", line_of(JOB, "innocent_call").number),
        ("fast-ops", line_of(JOB, "guilty_call").number),
    ]
    assert "only made at" in result.stderr
    assert "may be leaked by fastops.keep (fast-ops)" in result.stderr


def test_every_format_tells_the_same_once_the_package_is_gone(tracer, check):
    result = check("argument_in_a_helper", options=["--arguments", "--junit", "junit.xml"])
    shutil.rmtree(tracer.folder / "home")
    said = "fast-ops 1.2.3 keeps a reference to what you pass to keep"
    (finding,) = tracer.report(result.folder).findings
    assert line_of(JOB, "argument_in_a_helper").matches(finding["blame"])
    assert line_of(JOB, "new_batch").matches(finding["made_at"])
    assert said in ET.parse(tracer.folder / "junit.xml").find(".//failure").get("message")
    assert said in tracer.text(result.folder, "--format", "html")
    markdown = tracer.text(result.folder, "--format", "markdown", "--arguments")
    for part in said, "cpython 3.", "numpy ", "for each call", "_multiarray_umath":
        assert part in markdown
    for private in "home/someone", str(tracer.folder), "argument_in_a_helper)", "np.ones(":
        assert private not in markdown


def test_a_version_that_was_installed_after_the_job_is_not_taken_for_its(tracer, check, build):
    result = check("block")
    for saved in result.folder.glob("*.packages"):
        saved.unlink()
    (metadata,) = tracer.folder.glob("home/someone/site-packages/Fast*")
    metadata.rename(metadata.with_name("Fast_Ops-2.0.dist-info"))
    suspect = tracer.report(result.folder).findings[0]["suspect"]
    assert (suspect["package"], suspect["version"]) == ("fast-ops", None)


@pytest.mark.full
def test_a_large_framework_does_not_hide_the_suspect(check):
    result = check("argument", "torch", python=environment("jobs", "python"))
    assert result.report.findings[0]["suspect"]["function"] == "keep"
