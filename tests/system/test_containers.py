"""A container that is killed whole, as Kubernetes has the kernel do when memory runs out."""

import pytest

from harness import LEAKLINE, PROGRAMS, in_namespaces, line_of, wait_until

JOB = PROGRAMS / "alerts/ranks.py"
LINE = str(line_of(JOB, "sample"))


def container(name="pod"):
    """The termination log is a mounted file, which cannot be replaced."""
    return in_namespaces(
        *("--uts", "--pid", "--fork", "--kill-child", "--mount-proc"),
        setup=f"hostname {name} && touch kubelet log && mount --bind kubelet log",
    )


@pytest.mark.parametrize("next_name", ["pod", "another-pod"])
def test_the_verdict_outlives_the_container_and_its_successor_reports(tracer, python, next_name):
    run = [LEAKLINE, "run", "-o", "volume", "--summary-file", "log", "--"]
    job = tracer.start(*container(), *run, python, JOB, "--token=secret")
    log = tracer.folder / "kubelet"
    wait_until(lambda: log.exists() and "kept by history" in log.read_text(), "the verdict")
    assert "earlier run" not in tracer.cli("run", "-o", "volume", "--", "true").expect(0).stderr
    job.kill()
    verdict = log.read_bytes()
    assert len(verdict) <= 4096 and b"secret" not in verdict
    assert LINE.encode() in verdict[:1024] and b"kept by history" in verdict[:1024]

    restart = tracer.untraced(*container(next_name), *run, "true").expect(0)
    earlier, _, own = restart.stderr.partition("leakline: that was the earlier run's report")
    assert "was killed before it could report" in earlier
    assert f"acquired at {LINE}" in earlier and "kept by history" in earlier
    assert "no leaks found in 1 process" in own
    assert log.read_text().startswith("leakline: no leaks found") and LINE not in log.read_text()
    assert "earlier run" not in tracer.untraced(*container(), *run, "true").expect(0).stderr


def test_watch_keeps_the_verdict(tracer, python):
    job = tracer.start_preloaded(python, JOB)
    log = tracer.folder / "log"
    watch = tracer.start(LEAKLINE, "watch", job.folder, "--summary-file", log)
    wait_until(lambda: log.exists() and LINE in log.read_text(), "the verdict")
    assert "while the job was running" in log.read_text()
    job.finish().expect(0)
    watch.finish().expect(0)
    assert LINE in log.read_text() and "while the job was running" not in log.read_text()


@pytest.mark.parametrize("path", [".", "missing/log", ""])
def test_a_file_that_cannot_be_written_stops_the_job_before_it_starts(tracer, path):
    result = tracer.run("echo", "ran", options=["--summary-file", path]).expect(2)
    assert result.stdout == "" and "--summary-file" in result.stderr
