#!/bin/bash
# Runs a command, as root, with the Slurm of another Debian release: trixie has 24.11, and forky 26.05.
#
#   tests/slurm/debian.sh trixie tests/slurm/cluster.sh bash
#
# The first call installs that release under $ALLOT_DEBIAN_ROOTS, from the mirror that this machine's
# apt uses. The command sees the current folder, and the machine's libraries where the release has none.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
packages=(slurmctld slurmd slurm-client slurmdbd munge mariadb-server-core mariadb-client-core
  iproute2 hostname procps python3)

skip() {
  echo "skipped: $1" >&2
  exit 77
}

# Mounts last only as long as the command, and show nowhere else.
in_root() {
  # shellcheck disable=SC2016  # the inner shell expands these
  unshare --mount bash -ec '
    mount --bind "$0" "$0"
    mount --bind --read-only "/usr/lib/$1" "$0/opt/machine"
    for folder in /dev /proc /sys "$PWD"; do mkdir -p "$0$folder" && mount --rbind "$folder" "$0$folder"; done
    exec chroot "$0" env --chdir="$PWD" "${@:2}"' "$root" "$triplet" "$@"
}

install_release() {
  local mirror
  # shellcheck disable=SC2016  # apt expands this
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
  [[ -n $mirror ]] || skip "apt knows no Debian mirror; run apt-get update"
  # Every release since Debian 8 installs as sid does, also those that debootstrap is too old to know.
  debootstrap --variant=minbase "$release" "$root" "$mirror" sid
  mkdir -p "$root/opt/machine"
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
  in_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "${packages[@]}"
  echo /opt/machine >"$root/etc/ld.so.conf.d/zz-machine.conf"
  # With the client library of MariaDB 11.8, slurmdbd crashes as it connects.
  cp --dereference "/usr/lib/$triplet/libmariadb.so.3" "$root/usr/local/lib/"
  in_root ldconfig -X
}

(($# >= 2)) || { echo "usage: $0 RELEASE COMMAND..." >&2 && exit 2; }
((EUID == 0)) || skip "only root can enter another release"
command -v debootstrap >/dev/null || skip "debootstrap is missing"
release=$1
root=${ALLOT_DEBIAN_ROOTS:-/var/tmp/allot-debian}/$release
triplet=$(gcc -print-multiarch)
mkdir -p "$root"
(
  flock 9
  if [[ ! -e $root/installed ]]; then
    echo "Installing Debian $release in $root, with a log beside it." >&2
    install_release >"$root.log"
    touch "$root/installed"
  fi
) 9>"$root.lock"
in_root "${@:2}"
