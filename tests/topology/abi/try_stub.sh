#!/bin/sh
# try_stub.sh ALLOT STUB DOUBLES
# NVIDIA's stub of a library has every function of the real one, and refuses to start. Checks that
# it has each one that allot looks up, and that allot explains the refusal.
set -eu
allot=$1 stub=$2 doubles=$3
case $stub in
  */libcuda.so) header=cuda_library.hpp expected="the CUDA Toolkit's stub" ;;
  *) header=nvml_library.hpp expected="NVML cannot be used.*NVML error 9" ;;
esac
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

nm --dynamic --defined-only "$stub" >"$folder/symbols"
names=$(grep -oE '"(cu|nvml)[A-Z]\w+"' "$(dirname "$0")/../../../runtime/topology/$header")
for name in $(echo "$names" | tr -d '"'); do
  grep -w "$name" "$folder/symbols" || { echo "$stub lacks $name" && exit 1; }
done

ln -s "$stub" "$folder/$(basename "$stub").1"
GPU_DOUBLES=$folder LD_LIBRARY_PATH=$folder:$doubles "$allot" topo 2>&1 | grep "$expected"
