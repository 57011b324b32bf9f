# shellcheck shell=bash

# shellcheck disable=SC2034  # for the scripts that read this one
cores=$(nproc)

stage() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

sources() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

# shellcheck disable=SC2034
oldest_python=3.10 newest_python=3.14

# Prints the folder of that Python with the package's build tools, which Debian 12 lacks.
python_tools() {
  local folder
  folder=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/build-python-$1
  [[ -x $folder/bin/python ]] || micromamba create -qy -p "$folder" -c conda-forge \
    "python=$1" pip nanobind=2.12 scikit-build-core pandas pytest >&2
  echo "$folder"
}
