#pragma once

#include <allot/core/ids.hpp>
#include <allot/core/time.hpp>
#include <optional>
#include <string>

namespace allot {

/// The `data` of a job when the host has no fields of its own.
struct no_data {};

/// The minimum runtime of a job that states none, unless a policy says otherwise.
inline constexpr duration resumable_min_runtime = std::chrono::hours{1};
inline constexpr duration longest_min_runtime = std::chrono::hours{8};

/// The longest time limit that protects a job to its end, unless a policy says otherwise.
inline constexpr duration longest_time_limit = std::chrono::hours{7 * 24};

/// A funded job with a minimum runtime of this or less is short, until it has outlived that.
inline constexpr duration short_runtime = std::chrono::minutes{15};

/// A request for GPUs. `Data` holds the host's own fields, for its own policies to read.
template <class Data = no_data>
struct job {
  job_id id = 0;
  std::string account = "default";
  std::string user{};
  int gpus = 1;
  /// If not 0, the job takes `gpus / nodes` GPUs on each of this many nodes.
  int nodes = 0;
  /// Acceptable GPU models, best first, as in `B200|H100`. Empty means any.
  std::string model{};
  double priority = 1;
  /// How long a run is protected. 0 makes the job unfunded: never charged, never protected.
  std::optional<duration> min_runtime{};
  /// Whether the job can save its work on notice and go on later.
  bool resumable = true;
  /// The expected length of all its work.
  std::optional<duration> estimate{};
  Data data{};
  /// When the host will end it; 0 is no limit. It is the default `estimate`, and the minimum
  /// runtime of a funded job that is not resumable.
  std::optional<duration> time_limit{};
  /// For all of the job. It takes them on each node in proportion to its GPUs there.
  double cpus = 0;
  double memory_gib = 0;
};

/// New terms for a job that runs. Both count from when the run was funded, not from now.
struct extension {
  std::optional<duration> min_runtime{};
  std::optional<duration> time_limit{};
};

/// How a run ended, as the host reports it.
enum class outcome {
  completed,      ///< the job is over, whatever its exit code
  preempted,      ///< it stopped on notice; a resumable job queues again
  lost,           ///< a failure took its work; a resumable job queues again
  never_started,  ///< the launch failed: it is refunded and keeps its turn
};

}  // namespace allot
