// Compiles only if allot's declarations agree with the CUDA Toolkit's.

#include <cuda.h>

#include "same_abi.hpp"
#include "topology/cuda_library.hpp"

namespace allot::runtime::cuda {

static_assert(stub_library == CUDA_ERROR_STUB_LIBRARY);
static_assert(no_device == CUDA_ERROR_NO_DEVICE);
static_assert(system_not_ready == CUDA_ERROR_SYSTEM_NOT_READY);

SAME_CALL(cuInit);
SAME_CALL(cuGetErrorString);
SAME_CALL(cuDeviceGetCount);
SAME_CALL(cuDeviceGet);
SAME_CALL(cuDeviceGetName);
SAME_CALL(cuDeviceGetPCIBusId);
SAME_CALL(cuDeviceGetUuid_v2);
SAME_CALL(cuDeviceTotalMem_v2);

static_assert(!test::called_alike<driver_call<unsigned*, device>, decltype(::cuDeviceTotalMem_v2)>);

}  // namespace allot::runtime::cuda
