#pragma once

#include <optional>
#include <string>
#include <vector>

namespace allot::sim {

/// One account's results. Times are GPU-hours, whatever a node's cost.
struct account_figures {
  std::string account{};
  /// Of the whole cluster, from 0 to 1.
  double share = 0;
  /// Its share, capped at each moment by what its funded jobs asked for.
  double owed_gpu_hours = 0;
  double funded_gpu_hours = 0;
  double unfunded_gpu_hours = 0;
  /// The part of its share that it did not ask for.
  double unclaimed_gpu_hours = 0;
  /// What services that are charged to it held.
  double service_gpu_hours = 0;
  int jobs = 0;
  int completed = 0;
  int preemptions = 0;
  std::optional<double> wait_p50_s{};
  std::optional<double> wait_p90_s{};
  int killed = 0;
  double lost_gpu_hours = 0;
};

/// How good a schedule is. A ratio is empty if it would divide by 0. `docs/figures.md` defines
/// each.
struct figures {
  int jobs = 0;
  int completed = 0;
  int rejected = 0;
  int preemptions = 0;
  double value = 0;
  std::optional<double> occupancy{};
  std::optional<double> utilization{};
  std::optional<double> utilization_first_day{};
  std::optional<double> fill{};
  std::optional<double> goodput{};
  std::optional<double> mean_demand{};
  std::optional<double> fragmentation{};
  std::optional<double> impact{};
  std::optional<double> funded_share{};
  std::optional<double> delivered{};
  std::optional<double> delivered_worst{};
  double unmet_gpu_hours = 0;
  std::optional<double> unmet_share{};
  /// What services held and did not use, and what a static reservation of their peaks would idle.
  double service_idle_gpu_hours = 0;
  double static_idle_gpu_hours = 0;
  std::optional<double> wait_p50_s{};
  std::optional<double> wait_p90_s{};
  std::optional<double> debug_wait_p90_s{};
  std::optional<double> wide_wait_p90_s{};
  /// The part of the cluster that the budgets give to no account.
  double unassigned_share = 0;
  /// In order of name.
  std::vector<account_figures> accounts{};
  /// The jobs that preemption ended, and the GPU time of the runs whose work was lost.
  int killed = 0;
  double lost_gpu_hours = 0;
};

}  // namespace allot::sim
