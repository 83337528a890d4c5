#!/usr/bin/env bash
# Starts a Slurm of one node in this folder, runs the command as two tasks, and signals them.
# Run it in namespaces of its own, which keep it to loopback and end its daemons.
set -euo pipefail

export SLURM_CONF=$PWD/slurm.conf
mkdir state spool
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES
END
slurmctld -D &
slurmd -D &
until [[ $(sinfo --noheader --format=%t) == idle ]]; do sleep 0.2; done

job=$(sbatch --parsable --ntasks=2 --wrap "srun ${*@Q}")
until [[ -e rank-0.waits && -e rank-1.waits ]]; do sleep 0.1; done
scancel --signal=USR1 "$job"
while [[ $(squeue --noheader --jobs "$job") ]]; do sleep 0.2; done
cat "slurm-$job.out"
