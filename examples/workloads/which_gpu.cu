// Proves which GPUs a job got: CUDA must show exactly those of ALLOT_GPU_UUIDS, in that order, and
// each must run a kernel.
//
//   nvcc -arch=native which_gpu.cu -lcuda -o which_gpu
//   allot run --gpus 2 -- ./which_gpu

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

__global__ void count_threads(int* total) { atomicAdd(total, 1); }

[[noreturn]] void fail(const std::string& why) {
  std::fprintf(stderr, "which_gpu: %s\n", why.c_str());
  std::exit(1);
}

void require(CUresult status) {
  if (status != CUDA_SUCCESS) fail("CUDA driver error " + std::to_string(status));
}

void require(cudaError_t status) {
  if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

/// Prints a device, and returns its UUID.
std::string identify(int index) {
  CUdevice device = 0;
  CUuuid bytes{};
  char name[96] = "";
  require(cuDeviceGet(&device, index));
  require(cuDeviceGetUuid_v2(&bytes, device));
  require(cuDeviceGetName(name, sizeof name, device));
  std::string uuid = "GPU";
  for (int at = 0; at < 16; ++at) {
    if (at == 0 || at == 4 || at == 6 || at == 8 || at == 10) uuid += '-';
    const auto byte = static_cast<unsigned char>(bytes.bytes[at]);
    uuid += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  }
  std::printf("device %d is %s, %s\n", index, uuid.c_str(), name);
  return uuid;
}

void run_kernel(int index) {
  int* total = nullptr;
  int counted = 0;
  require(cudaSetDevice(index));
  require(cudaMalloc(&total, sizeof *total));
  require(cudaMemset(total, 0, sizeof *total));
  count_threads<<<32, 32>>>(total);
  require(cudaGetLastError());
  require(cudaMemcpy(&counted, total, sizeof counted, cudaMemcpyDeviceToHost));
  require(cudaFree(total));
  if (counted != 32 * 32) fail("the kernel counted " + std::to_string(counted) + ", not 1024");
  std::printf("device %d ran a kernel\n", index);
}

}  // namespace

int main(int count, char** arguments) {
  const bool kernels = count == 1;
  if (!kernels && arguments[1] != std::string{"--no-kernel"})
    fail("usage: which_gpu [--no-kernel]");
  const char* assigned = std::getenv("ALLOT_GPU_UUIDS");
  if (assigned == nullptr) fail("ALLOT_GPU_UUIDS is not set; start this with `allot run`");

  int devices = 0;
  require(cuInit(0));
  require(cuDeviceGetCount(&devices));
  std::string found;
  for (int index = 0; index < devices; ++index) found += (index > 0 ? "," : "") + identify(index);
  if (found != assigned) fail(std::string{"these are not the assigned GPUs, "} + assigned);
  for (int index = 0; kernels && index < devices; ++index) run_kernel(index);
  std::puts("these are the assigned GPUs");
}
