"""Warnings, hooks and metrics while the job runs."""

import contextlib
import json
import re
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

from harness import (
    LEAKLINE,
    PROGRAMS,
    ROOT,
    ci,
    free_port,
    line_of,
    prometheus_program,
    state_of,
    wait_until,
)

JOB = PROGRAMS / "alerts/ranks.py"
LINE = line_of(JOB, "sample")


def fetch(port, path):
    with contextlib.suppress(OSError):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://127.0.0.1:{port}/{path}").read().decode()
    return ""


def values_in(text):
    rows = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {re.sub(r"\{job_id=.*", "", name): float(value) for name, _, value in rows}


def written(path):
    return wait_until(lambda: path.exists() and path.read_text(), path.name)


def assert_warned_once(stderr):
    assert len(re.findall(r"^leakline: a leak in rank 1 after", stderr, re.M)) == 1, stderr
    warning = stderr[stderr.index("leakline: a leak") :].splitlines()[:5]
    assert "out of memory in about" in warning[0]
    assert "kept by history" in warning[1]
    assert any(f"acquired at {LINE}" in line for line in warning)


@ci
def test_run_warns_and_a_hook_that_hangs_harms_nothing(tracer, python):
    hook = 'cat >new; echo "$$ ${LD_PRELOAD:-untraced}" >hook; mv new finding'
    hook += "; echo noise; exec sleep 999"
    job = tracer.start_under("run", python, JOB, options=["--on-leak", hook])
    finding = json.loads(written(tracer.folder / "finding"))
    assert LINE.matches(finding["blame"]) and finding["keeper"]["path"][-1] == "history"
    assert finding["ranks"] == [1] and finding["pids"][0] in job.members()
    assert finding["trace"] == str(job.folder) and "kept by history" in finding["message"]
    result = job.finish().expect(0)
    assert result.stdout == "started\n"
    assert_warned_once(result.stderr)
    assert "--on-leak was still running after the job" in result.stderr
    pid, preload = (tracer.folder / "hook").read_text().split()
    assert preload == "untraced" and len(result.report.processes) == 3
    wait_until(lambda: state_of(pid) in "XZ", "the hook to be killed")


@ci
def test_watch_follows_a_preloaded_job_and_outlives_a_hook_that_fails(tracer, python):
    job = tracer.start_preloaded(python, JOB, mode="auto")
    options = ["--metrics", "job.prom", "--on-leak", "echo ran >hook; exit 7"]
    watch = tracer.start(LEAKLINE, "watch", job.folder, *options)
    written(tracer.folder / "hook")
    file = tracer.folder / "job.prom"
    wait_until(lambda: values_in(file.read_text())["leakline_findings"] == 1, "the metrics")
    assert file.stat().st_mode & 0o044 == 0o044
    job.finish().expect(0)
    result = watch.finish().expect(0)
    assert_warned_once(result.stderr)
    assert "--on-leak exited 7" in result.stderr and "1 leak in 3 processes" in result.stdout
    assert values_in(file.read_text())["leakline_processes"] == 0
    assert "no process of the job is running" in tracer.cli("watch", job.folder).expect(3).stderr


@ci
def test_a_cache_that_fills_gets_no_warning(tracer, python):
    result = tracer.run(python, PROGRAMS / "alerts/fills_a_cache.py").expect(0)
    assert "leakline: a leak" not in result.stderr


def read_until(job, text):
    while text not in (line := job.read_error_line()):
        pass
    return line


@ci
def test_each_leak_gets_a_warning(tracer, python):
    program = PROGRAMS / "alerts/two_leaks.py"
    job = tracer.start_under("run", python, program)
    unwarned = {str(line_of(program, marker)) for marker in ("first", "second")}
    while unwarned:
        unwarned.discard(read_until(job, "acquired at").split()[2])
    assert "withdrawn" not in job.finish().expect(0).stderr


@ci
def test_a_warning_of_a_cache_is_withdrawn(tracer, python):
    program = PROGRAMS / "alerts/slow_cache.py"
    job = tracer.start_under("run", python, program, options=["--metrics", "job.prom"])
    read_until(job, "a leak in")
    assert str(line_of(program, "entry")) in read_until(job, "is withdrawn")
    file = tracer.folder / "job.prom"
    wait_until(lambda: values_in(file.read_text())["leakline_findings"] == 0, "the metrics")
    result = job.finish().expect(0)
    assert "is withdrawn: it levelled off" in result.stderr, "the final report tells of it too"
    tracer.cli("check", result.folder).expect(0)


@pytest.mark.full
def test_a_late_leak_is_warned_of_as_soon_as_an_early_one(tracer, python):
    def delay_after(quiet_seconds):
        job = tracer.start_under("run", python, PROGRAMS / "alerts/late_leak.py", quiet_seconds)
        onset = job.process.stdout.readline() and time.monotonic()
        read_until(job, "a leak in")
        return time.monotonic() - onset

    assert delay_after(300) <= delay_after(0) + 10


@ci
def test_prometheus_scrapes_the_job_and_the_documented_alert_fires(tracer, python):
    ours, theirs = free_port(), free_port()
    rules = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/alerts.md").read_text(), re.S)[1]
    (tracer.folder / "rules.yml").write_text(rules)
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [
            {"job_name": "train", "static_configs": [{"targets": [f"127.0.0.1:{ours}"]}]}
        ],
    }
    (tracer.folder / "prometheus.yml").write_text(json.dumps(settings))
    job = tracer.start_under("run", python, JOB, options=["--listen", ours])
    tracer.start(
        prometheus_program("prometheus"),
        *("--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"),
        f"--web.listen-address=127.0.0.1:{theirs}",
    )
    wait_until(lambda: '"firing"' in fetch(theirs, "api/v1/alerts"), "the alert")
    (alert,) = json.loads(fetch(theirs, "api/v1/alerts"))["data"]["alerts"]
    assert (alert["labels"]["rank"], alert["labels"]["kind"]) == ("1", "heap")
    assert str(LINE) in alert["annotations"]["summary"]

    text, report = fetch(ours, "metrics"), job.report()
    subprocess.run(
        [prometheus_program("promtool"), "check", "metrics"], input=text, text=True, check=True
    )
    values = values_in(text)
    labels = f'{{kind="heap",line="{LINE} in <module>",rank="1"}}'
    rate = report.findings[0]["bytes_per_second"]
    assert values[f"leakline_finding_bytes_per_second{labels}"] == pytest.approx(rate, rel=0.3)
    assert values["leakline_memory_bytes"] == pytest.approx(report.memory["end"], rel=0.3)
    held = [values[f'leakline_held_bytes{{kind="heap",rank="{rank}"}}'] for rank in (0, 1)]
    assert held[1] > 10 * held[0]
    descriptors = sum(value for name, value in values.items() if 'resources{kind="fd"' in name)
    assert descriptors == report.held["fd"]["count"]
    listens_on_loopback = f"0100007F:{ours:04X} 00000000:0000 0A"
    assert listens_on_loopback in Path("/proc/net/tcp").read_text()
    job.finish().expect(0)


@pytest.mark.parametrize(
    "option",
    [
        ["--listen", "http"],
        ["--listen", "70000"],
        ["--metrics", "no/such/file"],
        ["--metrics", "."],
    ],
)
def test_a_bad_option_stops_the_job_before_it_starts(tracer, option):
    result = tracer.run("echo", "ran", options=option).expect(2)
    assert result.stdout == "" and " ".join(option) in result.stderr


@ci
def test_node_exporter_takes_the_files_of_two_jobs(tracer, python):
    for name in "first.prom", "second.prom":
        tracer.run(python, "-c", "pass", options=["--metrics", name]).expect(0)
    port = free_port()
    exporter = [prometheus_program("prometheus-node-exporter"), "--collector.disable-defaults"]
    options = ["--collector.textfile", "--collector.textfile.directory=."]
    tracer.start(*exporter, *options, f"--web.listen-address=127.0.0.1:{port}")
    text = wait_until(lambda: fetch(port, "metrics"), "the exporter")
    assert len(re.findall(r'^leakline_processes\{job_id="\d+",trace=".*"\} 0$', text, re.M)) == 2


def test_a_port_that_is_taken_does_not_stop_the_job(tracer):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = tracer.run("echo", "ran", options=["--listen", taken.getsockname()[1]]).expect(0)
    assert result.stdout == "ran\n" and "the port is taken" in result.stderr
