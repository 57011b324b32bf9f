#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "protocol/wire.hpp"
#include "topology/surveys.hpp"

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(auto& packed, const std::optional<Value>& maybe) {
    if (maybe) packed = *maybe;
  }
  static void from_json(const auto& packed, std::optional<Value>& maybe) {
    if (!packed.is_null()) maybe = packed.template get<Value>();
  }
};

namespace allot::runtime {

// The fields that a probe's child sends to its parent. Nothing is stored in this form.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(gpu_device, model, name, pci, uuid, memory_mib, numa, cpus,
                                   nvlink_group, fabric, cuda_index, minor, absent)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(driver_survey, version, gpus, in_mig_mode, notes)

/// A fork of this process that uses a library for it. A process that has started CUDA cannot pass
/// it on to its children, a driver can hang, and hwloc aborts on some files.
class probe_process {
 public:
  /// Runs `work` in the child, which keeps none of the parent's files, sockets or signal handlers.
  explicit probe_process(const std::function<void()>& work);
  ~probe_process();

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] bool ended() const { return ended_; }

  /// Makes one `await_request` return `what`. It never blocks.
  void request(char what) const;

  /// For a child that has not been reaped.
  void kill() const;

  /// The child's next message, if it comes in time.
  [[nodiscard]] std::optional<nlohmann::json> receive(std::chrono::milliseconds patience);

  /// For the child. Any of its threads may send, and text need not be UTF-8.
  static void send(const nlohmann::json& value);

  /// For the child. Empty once the parent has gone.
  [[nodiscard]] static std::optional<char> await_request();

 private:
  pid_t child_ = -1;
  runtime::descriptor socket_;
  parcel_reader reader_{std::numeric_limits<std::size_t>::max()};
  bool ended_ = false;
};

/// What `work` returns in a child process. Throws `probe_error` if it throws, crashes or hangs.
[[nodiscard]] nlohmann::json probe_json(const std::function<nlohmann::json()>& work);

template <class Work>
[[nodiscard]] auto probe(Work work) {
  return probe_json(work).template get<decltype(work())>();
}

}  // namespace allot::runtime
