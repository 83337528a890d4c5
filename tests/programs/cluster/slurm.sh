#!/usr/bin/env bash
# Starts a Slurm of two nodes in this folder, runs the command as a task on each, and signals them.
# Run it in namespaces of its own, which keep it to loopback and end its daemons.
set -euo pipefail

export SLURM_CONF=$PWD/slurm.conf
mkdir state spool-node{0,1}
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
SlurmdSpoolDir=$PWD/spool-%n
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd-%n.pid
NodeName=node0 NodeAddr=127.0.0.1 Port=7000 CPUs=1
NodeName=node1 NodeAddr=127.0.0.1 Port=7001 CPUs=1
PartitionName=all Nodes=node[0-1] Default=YES
END
echo "127.0.0.1 localhost node0 node1" >hosts
mount --bind hosts /etc/hosts
slurmctld -D &
for node in node0 node1; do
  unshare --uts sh -c "hostname $node && exec slurmd -D -N $node" &
done
until [[ $(sinfo --noheader --format=%t) == idle ]]; do sleep 0.2; done

job=$(sbatch --parsable --nodes=2 --ntasks-per-node=1 --wrap "srun ${*@Q}")
until [[ -e rank-0.waits && -e rank-1.waits ]]; do sleep 0.1; done
scancel --signal=USR1 "$job"
while [[ $(squeue --noheader --jobs "$job") ]]; do sleep 0.2; done
cat "slurm-$job.out"
