#pragma once

#include <allot/parts/demand_curve.hpp>
#include <optional>
#include <string>

namespace allot {

/// How a service's future demand is foreseen.
enum class forecast {
  history,  ///< learnt from the demand seen so far, with headroom
  exact,    ///< the curve is known ahead
  peak,     ///< a static reservation of the curve's peak, or of `max_gpus` if there is no curve
};

/// A realtime service, which holds what its demand needs.
struct service {
  std::string name{};
  int min_gpus = 0;
  std::optional<int> max_gpus{};
  int gpus_per_replica = 1;
  /// How long a replica takes to load.
  duration warmup{};
  allot::forecast forecast = allot::forecast::history;
  /// For `history`: the fraction held on top of demand.
  double headroom = 0.1;
  /// How many of its GPUs may be exchanged for others over one step.
  std::optional<int> max_swaps{};
  /// The higher is served first when services together want too much.
  double priority = 1;
  /// If given, the service is charged to this account.
  std::string account{};
  /// For `exact` and `peak`. `history` never reads it.
  demand_curve curve{};
  /// For how long a replica stays once demand has no need of it. By default, five times `warmup`.
  std::optional<duration> scale_down_delay{};
  /// A replica is warm once the host has called `set_ready`, however long that takes.
  bool awaits_ready = false;
};

}  // namespace allot
