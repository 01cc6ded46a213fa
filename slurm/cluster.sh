#!/usr/bin/env bash
# A throw-away Slurm cluster for tests: two nodes on loopback, each with 4 CPUs and 2 pretend GPUs.
#
#   slurm/cluster.sh install                 gets the daemons with apt, and makes the users wsd1 and wsd2
#   slurm/cluster.sh up DIR                  then: export SLURM_CONF=DIR/slurm.conf
#   slurm/cluster.sh as DIR USER COMMAND...  runs a command on the login node
#   slurm/cluster.sh down DIR
#
# It needs root, and starts the Slurm that is first on the PATH. Keep DIR short, since sockets are made in it.
# Each node, and the login node, sees DIR/disk as DIR/shared through a cache of its own, as over NFS.
# A job in partition `high` preempts one in `main`. The site's policies are in job_submit.lua.
#   ACCOUNTING=0   no slurmdbd, and so no sacct and no per-user limits
#   EXTRA          more lines for slurm.conf
#   PORT           the first of five ports to use (default 26810)
#   EXPOSE         folders, joined by colons, that the users need although a folder above them is private
# and for `as`:
#   FOLDER         where the command starts (default: the user's home)
#   LOCK_ERRNO     the error with which every lock in DIR/shared fails, for the command and its jobs
set -euo pipefail

here=$(dirname "$(realpath "$0")")
users=(wsd1 wsd2)

usage() {
  echo "usage: $0 install | up DIR | as DIR USER COMMAND... | down DIR" >&2
  exit 2
}

await() {
  local deadline=$((SECONDS + 60))
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || { echo "Gave up waiting for '$*'. The logs are in $dir/log." >&2; return 1; }
    sleep 0.2
  done
}

nodes_are_ready() { (($(sinfo --noheader --Node --partition=main --format=%T | grep -cx idle) == 2)); }
no_job_is_left() { [[ -z $(timeout 2 squeue --noheader) ]]; }
cancel_all_jobs() { timeout 10 squeue --noheader --format=%F | xargs --no-run-if-empty timeout 10 scancel; }
has_exited() { [[ $(ps -o stat= -p "$1") != [^Z]* ]]; }

install_daemons() {
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq
  apt-get install -qq --no-install-recommends slurmctld slurmd slurmdbd slurm-client munge mariadb-server procps \
    bindfs fuse3 lmod gcc libc6-dev
  groupadd --force wsd-lab
  for user in "${users[@]}"; do
    id "$user" &>/dev/null || useradd --no-create-home --shell=/usr/sbin/nologin --groups=wsd-lab "$user"
  done
}

start_munge() {
  [[ -e $dir/munge.key ]] || mungekey --create --keyfile="$dir/munge.key"
  munged --force --socket="$dir/munge$1.socket" --key-file="$dir/munge.key" --seed-file="$dir/munge$1.seed" \
    --pid-file="$dir/pid/munged$1" --log-file="$dir/log/munged$1"
}

describe_cluster() {
  local host node
  host=$(hostname --short)
  cat <<END
ClusterName=wsd-test
SlurmUser=root
# A requeued job waits until its old credential has expired, by default for two minutes.
AuthInfo=socket=$munge,cred_expire=5

# Nothing listens beyond loopback.
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny

StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool/%n
SlurmctldPidFile=$dir/pid/slurmctld
SlurmdPidFile=$dir/pid/slurmd-%n
SlurmctldLogFile=$dir/log/slurmctld
SlurmdLogFile=$dir/log/slurmd-%n
MailProg=/bin/true

# Containers have no cgroups to hand out, so processes and memory are followed through /proc.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill

SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=2000
GresTypes=gpu
JobSubmitPlugins=lua
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SlurmctldParameters=preempt_send_user_signal

# Short delays throughout, so that tests spend their time on work.
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
KillWait=5
ReturnToService=2

# The nodes claim more than the machine may have. Their names are addresses, since ranks meet at a node's name.
SlurmdParameters=config_overrides
END
  for node in 1 2; do
    echo "NodeName=127.0.0.$node NodeAddr=127.0.0.1 Port=$((port + node)) CPUs=4 RealMemory=16000 Gres=gpu:2"
  done
  echo "PartitionName=main Nodes=ALL PriorityTier=1 GraceTime=10 Default=YES"
  echo "PartitionName=high Nodes=ALL PriorityTier=2"
  echo "PartitionName=gpu Nodes=ALL PriorityTier=1 MaxTime=1-00:00:00"
  echo "${EXTRA:-}"
}

make_gpus() {
  local gpu
  # Slurm only asks that a GPU be a device file. These are copies of /dev/null.
  for gpu in 0 1; do [[ -e $dir/gpu$gpu ]] || mknod "$dir/gpu$gpu" c 1 3; done
  echo "Name=gpu File=$dir/gpu[0-1]" >"$dir/gres.conf"
}

start_accounting() {
  local client=(--no-defaults --socket="$dir/mariadb.socket") server=(--no-defaults --user=root --datadir="$dir/mariadb")
  local password
  server+=(--tmpdir="$dir/tmp") # a server that starts clears that folder of other servers' tables
  password=$(head -c 32 /dev/urandom | sha256sum | cut -c -24)
  [[ -d $dir/mariadb ]] || mariadb-install-db "${server[@]}" --skip-test-db &>"$dir/log/mariadb-install"
  setsid --fork mariadbd "${server[@]}" "${client[1]}" --bind-address=127.0.0.1 --port=$((port + 4)) \
    --pid-file="$dir/pid/mariadb" --innodb-lock-wait-timeout=900 </dev/null &>"$dir/log/mariadb"
  await mariadb-admin "${client[@]}" ping
  mariadb "${client[@]}" <<END
CREATE OR REPLACE USER slurm@'127.0.0.1' IDENTIFIED BY '$password';
GRANT ALL ON slurm_acct_db.* TO slurm@'127.0.0.1';
END
  (umask 077 && cat >"$dir/slurmdbd.conf") <<END
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$munge
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort=$((port + 3))
CommunicationParameters=NoInAddrAny
PidFile=$dir/pid/slurmdbd
LogFile=$dir/log/slurmdbd
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=$((port + 4))
StorageUser=slurm
StoragePass=$password
END
  cat >>"$SLURM_CONF" <<END
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=$((port + 3))
AccountingStoragePass=$munge
END
  slurmdbd
  await sacctmgr --noheader list cluster
}

add_users() {
  sacctmgr --immediate add account wsd-lab >>"$dir/log/sacctmgr"
  sacctmgr --immediate add user "${users[@]}" account=wsd-lab >>"$dir/log/sacctmgr"
  await knows_the_users
}

knows_the_users() { scontrol show assoc_mgr flags=assoc | grep -q "UserName=${users[-1]}"; }

make_disk() {
  local user
  mkdir -p "$dir"/{shared,disk/home}
  for user in "${users[@]}"; do install --directory --owner="$user" --group="$user" "$dir/disk/home/$user"; done
  gcc -shared -fPIC -o "$dir/failing_locks.so" "$here/failing_locks.c"
}

# Inside a host's own mounts. A private folder is covered by one that holds only this path, which is read-only.
expose() {
  local paths path above private number=0
  IFS=: read -ra paths <<<"${EXPOSE:-}"
  for path in "${paths[@]}"; do
    mount --mkdir --bind --read-only "$path" "$dir/exposed/$((++number))"
  done
  number=0
  for path in "${paths[@]}"; do
    ((++number))
    above=$path
    until setpriv --reuid="${users[0]}" --regid="${users[0]}" --clear-groups test -x "$above"; do
      private=$above above=$(dirname "$above")
    done
    [[ $above != "$path" ]] || continue
    if [[ -e $path && $private != "$path" ]]; then mount --types=tmpfs --options=mode=755 tmpfs "$private"; fi
    mount --mkdir --bind "$dir/exposed/$number" "$path"
  done
}

mount_disk() {
  setsid --fork bash -c 'echo $$ >"$0" && exec "$@"' "$dir/pid/mount-$1" \
    bindfs -f -o entry_timeout=30,negative_timeout=30,attr_timeout=30 "$dir/disk" "$dir/shared" \
    </dev/null &>"$dir/log/mount-$1"
  await mountpoint "$dir/shared"
}

# A host is a mount namespace of its own. The login node's mount of the disk is also this machine's.
start_host() { unshare --mount "$here/cluster.sh" host "$dir" "$1"; }

host() {
  expose
  if [[ $1 == login ]]; then
    setsid --fork bash -c 'echo $$ >"$0" && exec sleep infinity' "$dir/pid/login" </dev/null &>/dev/null
    await test -s "$dir/pid/login"
  else
    umount "$dir/shared"
    mount_disk "$1"
    # With one MUNGE for both nodes, the second to check a step's credential would take it for a replay.
    start_munge "-$1"
    mount --bind "$dir/munge-$1.socket" "$munge"
    slurmd -N "127.0.0.$1"
  fi
}

up() {
  local node
  umask 022
  mkdir -p "$dir"/{log,pid,spool,state,tmp}
  chmod a+rx "$dir"
  start_munge ""
  describe_cluster >"$SLURM_CONF"
  { echo "cluster = '$dir'" && cat "$here/job_submit.lua"; } >"$dir/job_submit.lua"
  # Newer versions use cgroups unless they are told not to.
  if (($(slurmd -V | grep -oP ' \K\d+') >= 24)); then echo CgroupPlugin=disabled >"$dir/cgroup.conf"; fi
  make_gpus
  make_disk
  if [[ ${ACCOUNTING:-1} != 0 ]]; then start_accounting; fi
  slurmctld
  mount_disk login
  for node in login 1 2; do start_host "$node"; done
  await nodes_are_ready
  if [[ ${ACCOUNTING:-1} != 0 ]]; then add_users; fi
}

as() {
  export HOME=$dir/shared/home/$1 USER=$1 LOGNAME=$1
  [[ -z ${LOCK_ERRNO:-} ]] || export LD_PRELOAD=$dir/failing_locks.so
  exec nsenter --mount --target="$(<"$dir/pid/login")" setpriv --reuid="$1" --regid="$1" --init-groups \
    env --chdir="${FOLDER:-$HOME}" "${@:2}"
}

down() {
  local file pid
  if [[ -s $dir/pid/slurmctld ]] && cancel_all_jobs; then await no_job_is_left || true; fi
  for file in "$dir"/pid/{slurmd-*,slurmctld,slurmdbd,mariadb,munged*,login,mount-*}; do
    [[ -s $file ]] || continue
    pid=$(<"$file")
    if kill "$pid" 2>/dev/null; then await has_exited "$pid" || true; fi
    rm -f "$file"
  done
}

case ${1:-}/$# in
  install/1) install_daemons ;;
  up/2 | down/2 | host/3 | as/[4-9] | as/??)
    dir=$(realpath --canonicalize-missing "$2")
    munge=$dir/munge.socket
    port=${PORT:-26810}
    export SLURM_CONF=$dir/slurm.conf
    "$1" "${@:3}"
    ;;
  *) usage ;;
esac
