#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace allot::runtime {

/// How a job really ended.
enum class job_outcome : std::uint8_t {
  unknown,
  completed,
  failed,
  cancelled,
  timed_out,
  interrupted,  ///< preempted, requeued, or on a node that failed
};

/// As `jobs.csv` and JSON have them.
inline constexpr std::array<std::string_view, 6> outcome_names{
    "unknown", "completed", "failed", "cancelled", "timed_out", "interrupted"};

/// Reads those names, and the states of Slurm and others, such as `CANCELLED by 1000`.
[[nodiscard]] job_outcome outcome_named(std::string_view state);

/// Whether the job is known to have stopped before its work was done.
[[nodiscard]] constexpr bool is_cut_short(job_outcome outcome) {
  return outcome > job_outcome::completed;
}

}  // namespace allot::runtime
