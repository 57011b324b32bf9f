#!/bin/bash
# Runs a command beside a private Slurm: a controller and four nodes of 8 GPUs, n1 to n4.
#
#   tests/slurm/cluster.sh bash
#
# The cluster has its own network with only loopback, its own process ids and a temporary folder.
# When the command ends, the kernel ends what is left in that process namespace, and nothing else.
# Exits with 77, and the cause, where it cannot run. With ALLOT_TEST_DEBIAN=trixie or forky, the
# Slurm is that release's: see debian.sh.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
private=(unshare --net --uts --pid --mount-proc --kill-child)

skip() {
  echo "skipped: $1" >&2
  exit 77
}

write_config() {
  cat >slurm.conf <<END
ClusterName=private
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
# Slurm keeps a requeued job waiting for cred_expire seconds.
AuthInfo=socket=$PWD/munge/socket,cred_expire=5
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool/%n
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/%n.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/%n.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
KillWait=2
ReturnToService=1
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
TopologyPlugin=topology/tree
GresTypes=gpu
Licenses=solver:1
JobSubmitPlugins=lua
TaskEpilog=$PWD/allot-epilog
NodeName=DEFAULT CPUs=16 RealMemory=64000 Gres=gpu:h100:8
NodeName=n[1-2] NodeHostname=localhost Port=[17001-17002] Features=east
NodeName=n[3-4] NodeHostname=localhost Port=[17003-17004] Features=west
PartitionName=gpu Nodes=n[1-4] Default=YES MaxTime=INFINITE
PartitionName=other Nodes=n4 MaxTime=INFINITE
END
  cat >topology.conf <<END
SwitchName=east Nodes=n[1-2]
SwitchName=west Nodes=n[3-4]
SwitchName=spine Switches=east,west
END
  echo "Name=gpu Type=h100 File=$PWD/dev/gpu[0-7]" >gres.conf
}

start_cluster() {
  hostname localhost
  ip link set lo up
  # With 127.0.0.1 alone, getaddrinfo takes the machine to have no IPv4 at all.
  ip address add 127.0.0.2/8 dev lo
  mkdir -m 755 dev munge state spool
  mkdir -m 1777 work
  for gpu in {0..7}; do mknod "dev/gpu$gpu" c 1 3; done
  write_config
  cp "$1"/../../packaging/slurm/{job_submit.lua,allot-epilog} .

  mungekey --create --keyfile munge/key
  munged --force --key-file "$PWD/munge/key" --socket "$PWD/munge/socket" \
    --pid-file "$PWD/munge/pid" --log-file "$PWD/munge/log" --seed-file "$PWD/munge/seed"
  slurmctld
  for node in n1 n2 n3 n4; do slurmd -N $node; done
  for _ in {1..600}; do
    [[ $(sinfo --noheader --partition gpu --format '%D %t') == '4 idle' ]] && return
    sleep 0.1
  done
  tail ./*.log >&2
  return 1
}

if [[ ${1-} == --inside && $$ == 1 ]]; then
  shift
  scripts=$(dirname "$(realpath "$0")")
  (cd "$ALLOT_TEST_CLUSTER" && start_cluster "$scripts")
  # This shell stays as process 1, to collect the daemons' orphans.
  "$@" || exit
  exit
fi

if [[ -n ${ALLOT_TEST_DEBIAN-} ]]; then
  exec env -u ALLOT_TEST_DEBIAN "$(dirname "$0")/debian.sh" "$ALLOT_TEST_DEBIAN" "$0" "$@"
fi

for program in slurmctld slurmd sbatch munged ip unshare setpriv "${1:-bash}"; do
  command -v "$program" >/dev/null ||
    skip "$program is missing; install slurmctld slurmd slurm-client munge iproute2 python3"
done
((EUID == 0)) || skip "only root can start slurmd"
"${private[@]}" true || skip "this machine does not allow new namespaces"

unset "${!SLURM_@}" "${!SBATCH_@}" "${!SQUEUE_@}" "${!SINFO_@}"
ALLOT_TEST_CLUSTER=$(mktemp --directory /tmp/allot-slurm-XXXXXX)
trap 'rm -rf "$ALLOT_TEST_CLUSTER"' EXIT
chmod 755 "$ALLOT_TEST_CLUSTER"
export ALLOT_TEST_CLUSTER SLURM_CONF=$ALLOT_TEST_CLUSTER/slurm.conf
setpriv --pdeathsig KILL "${private[@]}" "$0" --inside "${@:-bash}"
