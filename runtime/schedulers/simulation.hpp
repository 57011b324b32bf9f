#pragma once

#include <allot/core/explanation.hpp>
#include <allot/runtime/detail/any_scheduler.hpp>
#include <allot/sim/detail/taps.hpp>
#include <allot/sim/figures.hpp>
#include <allot/sim/schedule.hpp>
#include <atomic>
#include <string_view>

#include "formats/workload.hpp"

/// The simulator and its figures, which like the schedulers are compiled once, and for speed.
namespace allot::runtime {

/// What had happened by some moment, and why one job was where it was.
struct moment {
  sim::schedule so_far{};
  /// Empty if the job was not in the scheduler then.
  std::optional<explanation> why{};
};

/// Throws `input_error` for an unknown policy.
[[nodiscard]] moment replay_to(instant time, job_id job, std::string_view policy,
                               const config& setup, const workload& load);

/// Replays the whole workload, and raises `part_done` from 0 towards 1 as it goes.
[[nodiscard]] sim::schedule replay(std::string_view policy, const config& setup,
                                   const workload& load, std::atomic<double>& part_done);

/// Judges a schedule by the config's cluster and budgets.
[[nodiscard]] sim::figures figures_of(const sim::schedule& done, const config& setup,
                                      const workload& load, sim::detail::taps taps = {});

}  // namespace allot::runtime
