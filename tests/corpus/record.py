"""Runs the corpus's programs under leakline, and stores what the verdict reads of each run.

A run's label comes from how its program was built, and never from what leakline said.
"""

import argparse
import fnmatch
import gzip
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent / "programs"


@dataclass
class Run:
    family: str
    program: str
    variant: str
    leaks: bool
    command: object  # a function, since it may have to install or compile first
    held_out: bool = False


def read(path):
    return json.loads(path.read_text())


def install(folder, python, *wanted):
    if not folder.exists():
        uv = [options.environments / "jobs/bin/uv", "pip", "install", "--quiet", "--system-certs"]
        with tempfile.TemporaryDirectory(dir=options.environments) as fresh:
            where = ["--python", python, "--target", f"{fresh}/new", "--only-binary", ":all:"]
            subprocess.run([*uv, *where, *wanted], check=True)
            folder.parent.mkdir(parents=True, exist_ok=True)
            os.rename(f"{fresh}/new", folder)
    return ["env", f"PYTHONPATH={folder}", python]


def python_of(environment):
    return options.environments / environment / "bin/python"


def own_command(source, *arguments):
    if source.suffix == ".py":
        return [python_of("jobs"), source, *arguments]
    program = options.traces / "-".join([source.stem, *arguments])
    subprocess.run(["c++", "-g", "-O2", source, "-o", program], check=True)
    return [program, *arguments]


def own_runs(family):
    for name, expected in read(PROGRAMS / family / "expected.json").items():
        source = PROGRAMS / family / (name if "." in name else f"{name}.py")
        if source.suffix == ".java":
            continue
        is_healthy = name.startswith("healthy_")
        has_fix = not is_healthy or "BLAME" in source.read_text()
        for variant in ["leaky", "fixed"] if has_fix else ["as-is"]:
            argument = variant if has_fix else "1" if expected.get("takes_length") else "fixed"
            leaks = variant == "leaky" and not is_healthy and "explanation" not in expected
            yield Run(
                family, source.stem, variant, leaks, lambda s=source, a=argument: own_command(s, a)
            )


def release_runs():
    def command(name, expected, variant):
        folder = options.environments / "corpus" / f"{name}-{variant}" / "site-packages"
        python = python_of(f"python-{expected['python']}")
        return [*install(folder, python, *expected[variant]), PROGRAMS / "releases" / name]

    for name, expected in read(PROGRAMS / "releases/expected.json").items():
        for variant in "leaky", "fixed":
            given = name, expected, variant
            yield Run(
                "releases", name[:-3], variant, variant == "leaky", lambda g=given: command(*g)
            )


def others_command(entry, is_planted):
    folder = options.environments / "corpus/others/site-packages"
    python = install(folder, python_of("jobs"), "--no-deps", "-r", HERE / "requirements.txt")
    first, *rest = entry["arguments"].split()
    benchmark = folder / f"pyperformance/data-files/benchmarks/bm_{first}/run_benchmark.py"
    step, words = {
        "trainers": ("_update_info_buffer", ["-m", "rl_zoo3.train", first, *rest, "--seed", "0"]),
        "benchmarks": ("task_func", [benchmark, "--worker", "-l", "1", "-w", "0", *rest]),
        "suites": ("runtestprotocol", ["-m", "pytest", "-q", "--tb=no", "--pyargs", first]),
    }[entry["family"]]
    return [*python, *([HERE / "plant.py", step, entry["leak"]] if is_planted else []), *words]


def others_runs():
    for name, entry in read(HERE / "others.json").items():
        for variant in "as-is", "planted":
            given = entry, variant == "planted"
            command = lambda g=given: others_command(*g)  # noqa: E731
            yield Run(entry["family"], name, variant, given[1], command, entry["held_out"])


def name_of(run):
    return f"{run.family}.{run.program}.{run.variant}.{options.mode}"


def trace(run, folder):
    how = "check" if options.mode == "exact" else "run"
    with tempfile.TemporaryDirectory() as scratch:
        env = {
            **os.environ,
            "PATH": f"{python_of('jobs').parent}:{os.environ['PATH']}",
            "TMPDIR": scratch,
            "OMP_NUM_THREADS": "1",
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        command = [options.build / "bin/leakline", how, "-o", folder, "--", *run.command()]
        with folder.with_name(f"{folder.name}.log").open("w+", errors="replace") as log:
            subprocess.run(command, cwd=scratch, env=env, stdout=log, stderr=log, check=False)
            log.seek(0)
            return run.variant != "planted" or "planted " in log.read()


def record(run):
    folder = options.traces / name_of(run)
    if not folder.exists() and not trace(run, folder):
        print(f"{name_of(run)}: its step ran too seldom for a leak", file=sys.stderr)
        return
    extract = [options.build / "bin/corpus", "extract", folder]
    stored = {
        "family": run.family,
        "leaks": run.leaks,
        "held_out": run.held_out,
        **json.loads(subprocess.run(extract, check=True, stdout=subprocess.PIPE).stdout),
    }
    text = json.dumps(stored, separators=(",", ":")).encode()
    (options.out / f"{name_of(run)}.json.gz").write_bytes(gzip.compress(text, mtime=0))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'jobs.*.leaky.*'")
parser.add_argument("--mode", choices=["exact", "auto"], default="exact")
parser.add_argument("--jobs", type=int, default=2, help="how many run at once")
parser.add_argument("--traces", type=Path, required=True, help="traces found here are used again")
parser.add_argument("--out", type=Path, default=HERE / "recordings")
parser.add_argument("--build", type=Path, required=True)
parser.add_argument("--environments", type=Path, required=True)
options = parser.parse_args()
options.traces = options.traces.resolve()
for each in options.traces, options.out:
    each.mkdir(parents=True, exist_ok=True)
runs = [*own_runs("jobs"), *own_runs("cases"), *release_runs(), *others_runs()]
chosen = [run for run in runs if any(fnmatch.fnmatch(name_of(run), p) for p in options.patterns)]
with ThreadPoolExecutor(options.jobs) as pool:
    list(pool.map(record, chosen))
