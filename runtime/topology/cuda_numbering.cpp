#include <fmt/format.h>

#include <map>
#include <utility>

#include "topology/surveys.hpp"

namespace allot::runtime {
namespace {

/// The UUIDs of the devices that a job gets with this `CUDA_VISIBLE_DEVICES`.
std::vector<std::string> uuids_selected_by(const std::string& visible) {
  std::vector<std::string> uuids;
  for (const gpu_device& gpu : survey_cuda(visible)) uuids.push_back(gpu.uuid);
  return uuids;
}

/// CUDA may fail for one GPU alone.
std::vector<std::string> uuids_or_none(const std::string& visible) try {
  return uuids_selected_by(visible);
} catch (const probe_error&) {
  return {};
}

/// Why a job could not use a GPU even by its UUID. Empty if it could.
std::string why_not_offered(const std::string& uuid) try {
  return uuids_selected_by(uuid) == std::vector{uuid} ? "" : not_offered_by_cuda;
} catch (const probe_error& failure) {
  return std::string{"CUDA fails: "} + failure.what();
}

/// A MIG instance, or a GPU that CUDA passes over, can shift CUDA's list against the indices that
/// select from it. So each index is tried as a job would use it.
std::map<std::string, int> try_each_index(std::size_t count) {
  std::map<std::string, int> indices;
  for (std::size_t index = 0; index < count; ++index) {
    const std::vector<std::string> uuids = uuids_or_none(std::to_string(index));
    if (uuids.size() == 1) indices.emplace(uuids.front(), static_cast<int>(index));
  }
  return indices;
}

}  // namespace

void renumber_gpus(const std::vector<gpu_device*>& gpus, std::size_t count) {
  std::vector<int> indices;
  std::vector<std::string> uuids;
  bool any_back = false;
  for (gpu_device* gpu : gpus) {
    if (gpu->cuda_index) {
      indices.push_back(*gpu->cuda_index);
      uuids.push_back(gpu->uuid);
    } else {
      const bool was_absent = !std::exchange(gpu->absent, why_not_offered(gpu->uuid)).empty();
      any_back = any_back || (was_absent && gpu->absent.empty());
    }
  }
  // One start of CUDA is enough to see that no index has moved.
  const std::string all = fmt::to_string(fmt::join(indices, ","));
  if (!any_back && (indices.empty() || uuids_or_none(all) == uuids)) return;

  const std::map<std::string, int> found = try_each_index(count);
  for (gpu_device* gpu : gpus) {
    if (const auto index = found.find(gpu->uuid); index != found.end()) {
      gpu->cuda_index = index->second;
      gpu->absent.clear();
    } else if (std::exchange(gpu->cuda_index, std::nullopt)) {
      gpu->absent = why_not_offered(gpu->uuid);
    }
  }
}

}  // namespace allot::runtime
