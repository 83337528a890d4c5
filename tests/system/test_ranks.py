"""Ranks are right or unknown, and never wrong, under each launcher and under one within another."""

import os
import shutil
import sys

import pytest

from harness import (
    LEAKLINE,
    PROGRAMS,
    ci,
    environment,
    full_case,
    in_namespaces,
    line_of,
    machine_cannot,
)

LAUNCHED = PROGRAMS / "cluster/launched.py"
BLAME = line_of(LAUNCHED, "blame")
SBATCH = {"SLURM_JOB_ID": 7, "SLURM_PROCID": 0}
SRUN = {**SBATCH, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 4}
SECOND_NODE = {**SRUN, "SLURM_PROCID": 1}
OFFLINE = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "HF_HUB_OFFLINE": 1}


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        ({}, None),
        ({"RANK": 3}, 3),
        ({"RANK": "first"}, None),
        ({"OMPI_COMM_WORLD_RANK": 2, **SBATCH}, 2),
        (SBATCH, None),
        (SRUN, 0),
        ({**SRUN, "SLURM_STEP_NUM_TASKS": 1}, None),
        ({**SECOND_NODE, "RANK": 9, "LOCAL_RANK": 1, "LOCAL_WORLD_SIZE": 8}, 9),
        ({**SECOND_NODE, "LOCAL_RANK": 5}, None),
        ({"RANK": 0, "LOCAL_RANK": 1, "NODE_RANK": 0}, 1),
        ({"RANK": 1, "LOCAL_RANK": 0, "NODE_RANK": 1}, None),
    ],
    ids=str,
)
def test_variables(tracer, variables, rank):
    assert tracer.trace("true", env=variables).processes[0]["rank"] == rank


@pytest.mark.parametrize("order", [1, -1])
def test_a_worker_that_sets_its_variables_as_ray_train_does(tracer, python, order):
    variables = [("LOCAL_RANK", "0"), ("RANK", "2"), ("LOCAL_WORLD_SIZE", "1"), ("NODE_RANK", "2")]
    report = tracer.trace(python, "-c", f"import os; os.environ.update({variables[::order]})")
    assert report.processes[0]["rank"] == 2


def assert_ranks(tracer, report, are_known):
    pids = {int((tracer.folder / f"rank-{rank}.pid").read_text()): rank for rank in (0, 1)}
    true_ranks = {}
    for process in report.processes:
        # A rank's own helpers belong to it.
        truth = pids.get(process["pid"], true_ranks.get(process["parent"]))
        true_ranks[process["id"]] = truth
        assert process["rank"] in (truth, None), process
    (finding,) = report.findings
    assert BLAME.matches(finding["blame"])
    assert finding["ranks"] == [1] or (not are_known and not finding["ranks"])


TORCHRUN = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
ACCELERATE = ["accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]


@pytest.mark.parametrize(
    ("way", "launcher", "variables", "are_known"),
    [
        full_case("spawn", [], SECOND_NODE, False),
        ("spawn-and-set", [], SBATCH, True),
        full_case("lightning", [], {}, True),
        ("torchrun", ["-m", *TORCHRUN], SECOND_NODE, True),
        ("accelerate", ["-m", *ACCELERATE], SBATCH, True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_launchers(tracer, loopback_only, way, launcher, variables, are_known):
    command = [*loopback_only, environment("jobs", "python"), *launcher, LAUNCHED, way]
    (tracer.folder / "go-on").touch()
    job = tracer.start_under("run", *command, env={**variables, **OFFLINE})
    # The warning comes once the leak has lasted, however long the imports took.
    while "leakline: a leak" not in job.read_error_line():
        pass
    (tracer.folder / "go-on").unlink()
    assert_ranks(tracer, job.finish().expect(0).report, are_known)


@ci
def test_slurm(tracer):
    if os.geteuid() != 0:
        machine_cannot("start Slurm's daemons, which takes root")
    assert shutil.which("slurmctld"), "scripts/test --ci installs Slurm"
    alone = in_namespaces(
        *("--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"),
        # Slurm resolves no name on a machine whose only address is 127.0.0.1.
        setup="ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost",
    )
    task = [LEAKLINE, "run", "-o", "trace", "--", sys.executable, LAUNCHED, "slurm"]
    tracer.untraced(*alone, PROGRAMS / "cluster/slurm.sh", *task).expect(0)
    assert_ranks(tracer, tracer.report("trace"), are_known=True)
    assert [(tracer.folder / f"rank-{rank}.signals").read_text() for rank in (0, 1)] == ["1", "1"]
    for path in (tracer.folder / "trace").glob("node1[-.]*"):
        path.unlink()
    absent = tracer.cli("check", "trace").expect(3).stdout
    assert "no trace from 1 node of Slurm's step: node1" in absent
