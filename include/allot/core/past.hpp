#pragma once

#include <allot/core/block.hpp>
#include <allot/core/ids.hpp>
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
};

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
};

}  // namespace allot
