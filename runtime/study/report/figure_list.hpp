#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "study/report/comparison.hpp"
#include "text/table.hpp"

namespace allot::runtime {

enum class better { neither, higher, lower };

/// One figure: its name in JSON, its label for people, and how to get and to show it.
template <class Figures>
struct figure {
  std::string_view key;
  /// Empty for a figure that only JSON has.
  std::string_view label;
  std::optional<double> (*get)(const Figures&);
  std::string (*show)(std::optional<double>);
  knowledge needs = knowledge::all;
  better aim = better::neither;
  /// It says nothing where there are no services.
  bool of_services = false;

  /// Empty if too little is known of the column that `figures` belong to.
  [[nodiscard]] std::optional<double> of(const Figures& figures,
                                         const column_result& column) const {
    return column.knows >= needs ? get(figures) : std::nullopt;
  }
};

namespace figure_lists {

template <auto Member, class Figures>
std::optional<double> member(const Figures& from) {
  return from.*Member;
}

using whole = sim::figures;
using own = sim::account_figures;
using enum knowledge;
using enum better;

// clang-format off
inline constexpr auto cluster_figures = std::to_array<figure<whole>>({
    {"jobs", "", member<&whole::jobs>, as_count, times},
    {"completed", "Jobs completed", member<&whole::completed>, as_count, times, higher},
    {"killed", "Jobs killed by preemption", member<&whole::killed>, as_count, all, lower},
    {"lost_gpu_hours", "GPU-hours of work lost",
     member<&whole::lost_gpu_hours>, as_amount, all, lower},
    {"rejected", "Jobs rejected", member<&whole::rejected>, as_count, all, lower},
    {"preemptions", "Preemptions", member<&whole::preemptions>, as_count, all, lower},
    {"mean_demand", "GPUs asked for, over capacity",
     member<&whole::mean_demand>, as_multiple, capacity},
    {"occupancy", "GPUs held (occupancy)", member<&whole::occupancy>, as_percent, capacity},
    {"utilization", "GPUs doing useful work (utilization)",
     member<&whole::utilization>, as_percent, all, higher},
    {"utilization_first_day", "", member<&whole::utilization_first_day>, as_percent},
    {"fill", "GPUs at work, of those wanted (fill)",
     member<&whole::fill>, as_percent, capacity, higher},
    {"goodput", "Job time not lost to switching (goodput)",
     member<&whole::goodput>, as_percent, all, higher},
    {"fragmentation", "GPUs free but scattered (fragmentation)",
     member<&whole::fragmentation>, as_percent, all, lower},
    {"value", "Priority-weighted work (value)", member<&whole::value>, as_amount, times, higher},
    {"impact", "Top priorities' time running (impact)",
     member<&whole::impact>, as_percent, times, higher},
    {"delivered", "Owed GPU time delivered",
     member<&whole::delivered>, as_percent, capacity, higher},
    {"delivered_worst", "  to the worst-served account",
     member<&whole::delivered_worst>, as_percent, capacity, higher},
    {"funded_share", "Job time charged to a budget", member<&whole::funded_share>, as_percent},
    {"unassigned_share", "", member<&whole::unassigned_share>, as_percent, times},
    {"wait_p50_s", "Wait, median", member<&whole::wait_p50_s>, as_wait, times, lower},
    {"wait_p90_s", "Wait, 90th percentile", member<&whole::wait_p90_s>, as_wait, times, lower},
    {"debug_wait_p90_s", "  of short jobs on 1 or 2 GPUs",
     member<&whole::debug_wait_p90_s>, as_wait, times, lower},
    {"wide_wait_p90_s", "  of jobs on 32 GPUs or more",
     member<&whole::wide_wait_p90_s>, as_wait, times, lower},
    {"unmet_share", "Realtime demand unmet",
     member<&whole::unmet_share>, as_percent, all, lower, true},
    {"unmet_gpu_hours", "  in GPU-hours",
     member<&whole::unmet_gpu_hours>, as_amount, all, lower, true},
    {"service_idle_gpu_hours", "GPU-hours that services held idle",
     member<&whole::service_idle_gpu_hours>, as_amount, all, lower, true},
    {"static_idle_gpu_hours", "  that a static reservation would",
     member<&whole::static_idle_gpu_hours>, as_amount, all, neither, true},
});

inline constexpr auto account_figures = std::to_array<figure<own>>({
    {"share", "Share", member<&own::share>, as_percent, times},
    {"owed_gpu_hours", "Owed", member<&own::owed_gpu_hours>, as_amount, capacity},
    {"funded_gpu_hours", "Funded", member<&own::funded_gpu_hours>, as_amount, times},
    {"unfunded_gpu_hours", "Unfunded", member<&own::unfunded_gpu_hours>, as_amount, times},
    {"service_gpu_hours", "Services",
     member<&own::service_gpu_hours>, as_amount, all, neither, true},
    {"unclaimed_gpu_hours", "Unclaimed", member<&own::unclaimed_gpu_hours>, as_amount, capacity},
    {"jobs", "", member<&own::jobs>, as_count, times},
    {"completed", "Completed", member<&own::completed>, as_count, times},
    {"killed", "Killed", member<&own::killed>, as_count},
    {"lost_gpu_hours", "Lost", member<&own::lost_gpu_hours>, as_amount},
    {"wait_p50_s", "Wait p50", member<&own::wait_p50_s>, as_wait, times},
    {"wait_p90_s", "Wait p90", member<&own::wait_p90_s>, as_wait, times},
    {"preemptions", "Preempted", member<&own::preemptions>, as_count},
});
// clang-format on

}  // namespace figure_lists

using figure_lists::account_figures;
using figure_lists::cluster_figures;

/// Whether people are shown the figure: it has a label, and says something of some column.
[[nodiscard]] inline bool is_worth_showing(const figure<sim::figures>& which,
                                           const comparison& done) {
  if (which.label.empty() || (which.of_services && !done.has_services)) return false;
  return std::ranges::any_of(done.columns, [&](const column_result& column) {
    return which.of(column.figures, column).has_value();
  });
}

}  // namespace allot::runtime
