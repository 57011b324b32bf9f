#pragma once

#include <allot/core/block.hpp>
#include <allot/core/ids.hpp>
#include <allot/core/job.hpp>
#include <allot/core/reason.hpp>
#include <allot/core/time.hpp>
#include <optional>
#include <string>

/// What a host knows and its scheduler does not, as after a restart from the host's own database.
namespace allot {

/// A run that is already going.
struct found_run {
  /// Any free GPUs, as many as the job asks for. They need not be consecutive or healthy.
  block gpus{};
  instant started{};
  /// When charge and protection began. Empty if it runs unfunded.
  std::optional<instant> funded{};
  /// If it has notice: the end of its grace, and the cause.
  std::optional<instant> deadline{};
  cause why = cause::none;
};

/// What a job has been through.
struct job_past {
  /// When it began to wait.
  instant since{};
  /// Its runs so far, with the one that is going. The next run is attempt `attempts + 1`.
  std::uint32_t attempts = 0;
  /// The time that its preempted runs have worked.
  duration worked{};
  std::optional<found_run> run{};
  /// It waits under a hold.
  bool held = false;
};

namespace detail {
/// Whether a job that is interrupted for this cause loses its place in the queue.
[[nodiscard]] constexpr bool sends_to_back(cause why) { return why == cause::rotation; }

/// What the end of a run does to its job's `worked` and `since`, in the engine and in hosts' own
/// records. Lost work does not count, and a job that loses its place waits anew from its notice.
void count_run(auto& job, outcome result, duration length, cause notice = cause::none,
               instant noticed_at = {}) {
  if (result == outcome::preempted) job.worked += length;
  if (result != outcome::lost && sends_to_back(notice)) job.since = noticed_at;
}
}  // namespace detail

/// Where a run really is.
struct placement {
  run_id run{};
  block gpus{};
};

/// Funded GPU time that an account has had.
struct past_use {
  std::string account{};
  instant from{};
  instant until{};
  /// The GPUs held, each times its node's cost.
  double gpus = 1;
  /// Picks the leaf where the account has one for each user.
  std::string user{};
  /// For one whole run of a job that was not resumable, its limit, so that `time_limit_cost`
  /// counts.
  std::optional<duration> time_limit{};
};

}  // namespace allot
