#pragma once

#include <allot/sim/schedule.hpp>
#include <functional>

#include "formats/scenario.hpp"
#include "replay/sweep.hpp"
#include "report/comparison.hpp"

namespace allot::runtime {

/// The replays to compare: each policy under each variant of a scenario.
struct study {
  std::vector<std::string> policies{};
  sweep settings{};
  /// Reads a variant other than the first. Each replay reads its own, so that a long sweep holds
  /// only as many job lists as there are cores.
  std::function<scenario(std::span<const setting>)> read{};
  /// Adds what really happened, if the job list says.
  bool with_observed = false;
  bool with_charts = false;
  /// Sees each policy's schedule, which the comparison does not keep.
  std::function<void(const sim::schedule&)> on_schedule{};
};

/// Runs the replays in parallel, and shows their progress on a terminal. `first` is the scenario's
/// first variant. Throws `input_error`.
[[nodiscard]] comparison run_study(const study& plan, const scenario& first);

}  // namespace allot::runtime
