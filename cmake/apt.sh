# shellcheck shell=bash

# shellcheck disable=SC2034  # for the scripts that read this one
build_packages=(g++ cmake ninja-build librange-v3-dev libboost-dev libcli11-dev libcsv-dev libfmt-dev
  libhowardhinnant-date-dev libtomlplusplus-dev nlohmann-json3-dev libhwloc-dev libhwloc-plugins
  libsqlitecpp-dev libutfcpp-dev)
# shellcheck disable=SC2034
test_packages=(catch2 libbenchmark-dev python3)

# Says which of the named packages are missing, and installs them with apt.
install_missing() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This system has no apt. The build needs its equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Missing, and about to be installed with apt: ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2 || echo "Going on with the package lists at hand." >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}
