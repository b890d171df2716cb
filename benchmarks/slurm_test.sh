#!/usr/bin/env bash
# Run one study locally and through a one-node SLURM, and compare the forecasts. `make slurm-test` starts this as
# root in private namespaces, so the cluster sees only loopback, leaves the system's files alone and ends with it.
# It needs Debian's slurm-wlm, munge and iproute2.
set -euo pipefail
[ $$ = 1 ] || { echo "run this through make slurm-test" >&2; exit 1; }
bin=$PWD/.venv/bin
work=$PWD/results/slurm_test
rm -rf "$work"
mkdir -p "$work"/{local,cluster}

hostname node
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # SLURM resolves no name on a machine whose only address is 127.0.0.1.
for folder in /etc/slurm /run /var/spool; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mkdir -p /run/munge /var/spool/{slurmd,slurmctld}

cat > /etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldLogFile=$work/slurmctld.log
SlurmdLogFile=$work/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc=$work/jobs.log
NodeName=node NodeAddr=127.0.0.1 CPUs=2 RealMemory=6000
PartitionName=all Nodes=node Default=YES State=UP
CONF
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld
slurmd
timeout 60 bash -c 'until sinfo --noheader --format %t | grep -q idle; do sleep 1; done'

cat > "$work/broken.py" <<PLUGIN
from volgrid.models.base import Model


class Broken(Model):
    def fit(self, history, previous):
        raise ArithmeticError("the matrix is singular")
PLUGIN
cat > "$work/study.yaml" <<STUDY
name: test
assets: [{name: sp500, sample: sp500, start: 2013-01-01}]
estimators: [parkinson]
horizons: [1, 5]
models: [garch, lstm, {name: broken, kind: "broken.py:Broken"}]
STUDY
fails() { if "$@"; then echo "the failing model did not change the exit status" >&2; exit 1; fi; }
(cd "$work/cluster" && fails "$bin/volgrid" run ../study.yaml --slurm -- \
    --slurm-no-account --slurm-status-command squeue --slurm-init-seconds-before-status-checks 5)
(cd "$work/local" && fails "$bin/volgrid" run ../study.yaml -- --until write_tables)

test -s "$work/cluster/results/test/report.html"
grep -q "broken,ArithmeticError" "$work/cluster/results/test/tables/failures.csv"
test -s "$work/cluster/results/test/forecasts/sp500/parkinson/h5/lstm.parquet"
diff --recursive "$work"/{local,cluster}/results/test/forecasts
echo "The forecasts are identical. SLURM completed $(grep -c JobState=COMPLETED "$work/jobs.log") jobs."
