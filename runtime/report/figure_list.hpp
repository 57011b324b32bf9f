#pragma once

#include <allot/sim/figures.hpp>
#include <array>
#include <string_view>

#include "report/table.hpp"

namespace allot::runtime {

/// One figure: its name in JSON, its label for people, and how to get and to show it.
template <class Figures>
struct figure {
  std::string_view key;
  /// Empty for a figure that only JSON has.
  std::string_view label;
  std::optional<double> (*get)(const Figures&);
  std::string (*show)(std::optional<double>);
  /// It says nothing where there are no services.
  bool of_services = false;
};

template <auto Member, class Figures>
std::optional<double> member(const Figures& from) {
  return from.*Member;
}

using all = sim::figures;
using own = sim::account_figures;

inline constexpr auto cluster_figures = std::to_array<figure<all>>({
    {"jobs", "", member<&all::jobs>, as_count},
    {"completed", "Jobs completed", member<&all::completed>, as_count},
    {"rejected", "Jobs rejected", member<&all::rejected>, as_count},
    {"preemptions", "Preemptions", member<&all::preemptions>, as_count},
    {"mean_demand", "GPUs asked for, over capacity", member<&all::mean_demand>, as_multiple},
    {"occupancy", "GPUs held (occupancy)", member<&all::occupancy>, as_percent},
    {"utilization", "GPUs doing useful work (utilization)", member<&all::utilization>, as_percent},
    {"utilization_first_day", "", member<&all::utilization_first_day>, as_percent},
    {"fill", "GPUs at work, of those wanted (fill)", member<&all::fill>, as_percent},
    {"goodput", "Job time not lost to switching (goodput)", member<&all::goodput>, as_percent},
    {"fragmentation", "GPUs free but scattered (fragmentation)", member<&all::fragmentation>,
     as_percent},
    {"value", "Priority-weighted work (value)", member<&all::value>, as_amount},
    {"impact", "Top priorities' time running (impact)", member<&all::impact>, as_percent},
    {"delivered", "Owed GPU time delivered", member<&all::delivered>, as_percent},
    {"delivered_worst", "  to the worst-served account", member<&all::delivered_worst>, as_percent},
    {"funded_share", "Job time charged to a budget", member<&all::funded_share>, as_percent},
    {"unassigned_share", "", member<&all::unassigned_share>, as_percent},
    {"wait_p50_s", "Wait, median", member<&all::wait_p50_s>, as_wait},
    {"wait_p90_s", "Wait, 90th percentile", member<&all::wait_p90_s>, as_wait},
    {"debug_wait_p90_s", "  of short jobs on 1 or 2 GPUs", member<&all::debug_wait_p90_s>, as_wait},
    {"wide_wait_p90_s", "  of jobs on 32 GPUs or more", member<&all::wide_wait_p90_s>, as_wait},
    {"unmet_share", "Realtime demand unmet", member<&all::unmet_share>, as_percent, true},
    {"unmet_gpu_hours", "  in GPU-hours", member<&all::unmet_gpu_hours>, as_amount, true},
    {"service_idle_gpu_hours", "GPU-hours that services held idle",
     member<&all::service_idle_gpu_hours>, as_amount, true},
    {"static_idle_gpu_hours", "  that a static reservation would",
     member<&all::static_idle_gpu_hours>, as_amount, true},
});

inline constexpr auto account_figures = std::to_array<figure<own>>({
    {"share", "Share", member<&own::share>, as_percent},
    {"owed_gpu_hours", "Owed", member<&own::owed_gpu_hours>, as_amount},
    {"funded_gpu_hours", "Funded", member<&own::funded_gpu_hours>, as_amount},
    {"unfunded_gpu_hours", "Unfunded", member<&own::unfunded_gpu_hours>, as_amount},
    {"service_gpu_hours", "Services", member<&own::service_gpu_hours>, as_amount, true},
    {"unclaimed_gpu_hours", "Unclaimed", member<&own::unclaimed_gpu_hours>, as_amount},
    {"jobs", "", member<&own::jobs>, as_count},
    {"completed", "", member<&own::completed>, as_count},
    {"wait_p50_s", "Wait p50", member<&own::wait_p50_s>, as_wait},
    {"wait_p90_s", "Wait p90", member<&own::wait_p90_s>, as_wait},
    {"preemptions", "Preempted", member<&own::preemptions>, as_count},
});

}  // namespace allot::runtime
