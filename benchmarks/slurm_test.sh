#!/usr/bin/env bash
# Run one study locally and through a SLURM of two nodes, and compare the forecasts. `make slurm-test` starts this as
# root in private namespaces, so the cluster sees no other network, leaves the system's files alone and ends with it.
# It needs Debian's slurm-wlm, munge and iproute2.
set -euo pipefail
[ $$ = 1 ] || { echo "run this through make slurm-test" >&2; exit 1; }
bin=$PWD/.venv/bin
work=$PWD/results/slurm_test
rm -rf "$work"
mkdir -p "$work"/{local,cluster}

for folder in /etc/slurm /run /var/spool; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mkdir -p /run/munge /var/spool/{node1,node2,slurmctld}

# The head is this namespace. Each node has a network namespace of its own, joined to it by a bridge.
hostname head
ip link set lo up
ip link add cluster type bridge
ip address add 10.0.0.100/24 dev cluster
ip link set cluster up
for n in 1 2; do
    ip netns add node$n
    ip link add to_node$n type veth peer name eth0 netns node$n
    ip link set to_node$n master cluster up
    ip -n node$n address add 10.0.0.$n/24 dev eth0
    ip -n node$n link set eth0 up
    ip -n node$n link set lo up
done

cat > /etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=head(10.0.0.100)
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/%n
SlurmdPidFile=/run/%n.pid
SlurmctldLogFile=$work/slurmctld.log
SlurmdLogFile=$work/%n.log
JobCompType=jobcomp/filetxt
JobCompLoc=$work/jobs.log
NodeName=node[1-2] NodeAddr=10.0.0.[1-2] CPUs=1 RealMemory=9000
PartitionName=all Nodes=node[1-2] Default=YES State=UP
CONF
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld
for node in node1 node2; do nsenter --net=/run/netns/$node unshare --uts sh -c "hostname $node && slurmd"; done
timeout 60 bash -c 'until sinfo --noheader --format "%D %t" | grep -q "2 idle$"; do sleep 1; done'

cat > "$work/own.py" <<PLUGIN
import os
import signal
import subprocess
from volgrid.models.base import Model
from volgrid.models.baselines import Ewma


class Broken(Model):
    def fit(self, history, previous):
        raise ArithmeticError("the matrix is singular")


class Hungry(Ewma):
    """It is killed, as the kernel would kill it, in a job that has less than 3 GB."""

    def fit(self, history, previous):
        job = os.environ.get("SLURM_JOB_ID")
        if job and int(subprocess.check_output(["squeue", "--noheader", "--format=%m", "--jobs", job])[:-2]) < 3000:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(history, previous)
PLUGIN
cat > "$work/study.yaml" <<STUDY
name: test
assets: [{name: sp500, sample: sp500, start: 2013-01-01}]
estimators: [parkinson]
horizons: [1, 5]
models: [garch, lstm, {name: broken, kind: "own.py:Broken"}, {name: hungry, kind: "own.py:Hungry"}]
STUDY
fails() { if "$@"; then echo "the failing model did not change the exit status" >&2; exit 1; fi; }
(cd "$work/cluster" && fails "$bin/volgrid" run ../study.yaml --slurm -- \
    --slurm-no-account --slurm-status-command squeue --slurm-init-seconds-before-status-checks 5)
(cd "$work/local" && fails "$bin/volgrid" run ../study.yaml -- --until write_tables)

test -s "$work/cluster/results/test/report.html"
grep -q "broken,.*ArithmeticError" "$work/cluster/results/test/tables/failures.csv"
for model in lstm hungry; do test -s "$work/cluster/results/test/forecasts/sp500/parkinson/h5/$model.parquet"; done
test "$(grep -c JobState=FAILED "$work/jobs.log")" = 1
for node in node1 node2; do grep -q "JobState=COMPLETED.*NodeList=$node" "$work/jobs.log"; done
diff --recursive "$work"/{local,cluster}/results/test/forecasts
echo "The forecasts are identical. SLURM completed $(grep -c JobState=COMPLETED "$work/jobs.log") jobs on two nodes."
