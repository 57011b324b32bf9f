#!/bin/bash
# Builds release 1 from git's history, for the tests of an upgrade, and prints its folder:
#
#   ALLOT_RELEASE_1=$(tests/release_1.sh) ctest --test-dir build -R 'release 1'
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$PWD/build-release-1
if [[ ! -x $folder/allot ]]; then
  mkdir -p "$folder/source"
  git archive 7f53698 | tar -x -C "$folder/source"
  cmake -S "$folder/source" -B "$folder" -G Ninja -DCMAKE_BUILD_TYPE=None -DALLOT_BUILD_TESTS=OFF
  cmake --build "$folder" --parallel "$(nproc)"
fi >&2
echo "$folder"
