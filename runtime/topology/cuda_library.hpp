#pragma once

#include <array>
#include <cstddef>

#include "topology/driver_library.hpp"

/// The part of the CUDA driver API that allot uses, declared here so that the build needs no
/// toolkit. tests/topology/abi/ checks it against cuda.h.
namespace allot::runtime::cuda {

inline constexpr int stub_library = 34;
inline constexpr int no_device = 100;
inline constexpr int system_not_ready = 802;

using device = int;
using uuid = std::array<unsigned char, 16>;

struct library {
  void* file = open_driver_library("libcuda.so.1");
  driver_call<unsigned> cuInit{file, "cuInit"};
  driver_call<int, const char**> cuGetErrorString{file, "cuGetErrorString"};
  driver_call<int*> cuDeviceGetCount{file, "cuDeviceGetCount"};
  driver_call<device*, int> cuDeviceGet{file, "cuDeviceGet"};
  driver_call<char*, int, device> cuDeviceGetName{file, "cuDeviceGetName"};
  driver_call<char*, int, device> cuDeviceGetPCIBusId{file, "cuDeviceGetPCIBusId"};
  driver_call<uuid*, device> cuDeviceGetUuid_v2{file, "cuDeviceGetUuid_v2"};
  driver_call<std::size_t*, device> cuDeviceTotalMem_v2{file, "cuDeviceTotalMem_v2"};
};

}  // namespace allot::runtime::cuda
