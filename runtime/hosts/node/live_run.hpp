#pragma once

#include <allot/core/gpu_list.hpp>

#include "daemon/host.hpp"
#include "hosts/node/job_store.hpp"
#include "hosts/node/launcher.hpp"
#include "topology/topology.hpp"

namespace allot::runtime {

/// Such as `0-3`.
[[nodiscard]] inline std::string where_of(gpu_mask gpus) {
  return detail::fold_numbers(gpus_of(gpus), ';');
}

/// Those of the row's GPUs that this daemon hands out, wherever they now stand.
[[nodiscard]] gpu_mask gpus_named(const stored_run& row, const topology& machine);

/// What a `stored_run` keeps under that name.
[[nodiscard]] inline std::optional<duration> protecting_limit(const job_record& job) {
  return job.limit.protects() ? std::optional{job.limit.length} : std::nullopt;
}

[[nodiscard]] inline std::string this_boot() {
  return read_file("/proc/sys/kernel/random/boot_id");
}

/// A job or a replica on its GPUs, from the decision to start it until its processes have gone.
struct live_run {
  stored_run row{};
  /// What the scheduler calls it. Empty if a restart could not adopt it, as when a GPU has gone.
  std::optional<run_id> name{};
  gpu_mask gpus = 0;
  /// Empty until it is launched.
  std::optional<run_link> link{};
  bool has_notice = false;
  /// When its GPUs were last seen at work.
  instant busy_at = wall_time();
  bool idle = false;
  instant ended = never;
  subscription watch{};
  subscription deputy_watch{};
  subscription limit_watch{};
  std::function<void(std::string_view why)> on_notice{};

  /// For a run that has been launched.
  void give_notice(std::string_view why, duration grace) {
    has_notice = true;
    link.value().give_notice(why, grace);
    if (on_notice) on_notice(why);
  }

  /// Stops all that watches it, and fills in how it ended.
  void finish(const run_report& report, instant end) {
    watch = deputy_watch = limit_watch = nullptr;
    ended = std::max(end, row.funded.value_or(row.started));
    row.launched = report.started;
    row.note = report.ending();
    if (report.ended) row.exit_code = report.exit_code;
    if (!report.started) row.funded.reset();
  }

  [[nodiscard]] std::string where() const { return where_of(gpus); }
};

}  // namespace allot::runtime
