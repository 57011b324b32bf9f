#include <fmt/core.h>

#include <cstdlib>

#include "topology/cuda_library.hpp"
#include "topology/gpu_facts.hpp"
#include "topology/probe_process.hpp"

namespace allot::runtime {
namespace {

std::string explain_cuda(const cuda::library& driver, int status) {
  if (status == call_missing) return "the driver is too old";
  const char* words = nullptr;
  if (status == cuda::stub_library) {
    words = "libcuda.so.1 is the CUDA Toolkit's stub, not a driver; check LD_LIBRARY_PATH";
  } else if (status == cuda::system_not_ready) {
    words = "the system is not ready; check that nvidia-fabricmanager runs";
  } else {
    driver.cuGetErrorString(status, &words);
  }
  return fmt::format("{} (CUDA error {})", words != nullptr ? words : "it failed", status);
}

std::vector<gpu_device> read_cuda() {
  const cuda::library driver;
  const auto require = [&driver](int status) {
    if (status != 0) throw probe_error{explain_cuda(driver, status)};
  };
  const int started = driver.cuInit(0);
  if (started == cuda::no_device) return {};
  require(started);
  int count = 0;
  require(driver.cuDeviceGetCount(&count));
  std::vector<gpu_device> gpus;
  for (int index = 0; index < count; ++index) {
    cuda::device card = 0;
    cuda::uuid uuid{};
    driver_text name{};
    driver_text pci{};
    require(driver.cuDeviceGet(&card, index));
    require(driver.cuDeviceGetUuid_v2(&uuid, card));
    require(driver.cuDeviceGetPCIBusId(pci.data(), int{driver_text_size}, card));
    driver.cuDeviceGetName(name.data(), int{driver_text_size}, card);
    gpus.push_back({.model = gpu_model(text_in(name), 0),
                    .name = text_in(name),
                    .pci = plain_pci_address(text_in(pci)),
                    .uuid = "GPU-" + uuid_digits(uuid)});
    if (std::size_t bytes = 0; driver.cuDeviceTotalMem_v2(&bytes, card) == 0) {
      gpus.back().memory_mib = static_cast<std::int64_t>(bytes >> 20U);
    }
  }
  return gpus;
}

}  // namespace

std::vector<gpu_device> survey_inherited_cuda() { return probe(read_cuda); }

std::vector<gpu_device> survey_cuda(const std::optional<std::string>& visible) {
  return probe([&visible] {
    // NOLINTBEGIN(concurrency-mt-unsafe): a probe has one thread.
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    if (visible) setenv("CUDA_VISIBLE_DEVICES", visible->c_str(), 1);
    // NOLINTEND(concurrency-mt-unsafe)
    return read_cuda();
  });
}

}  // namespace allot::runtime
