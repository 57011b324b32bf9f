#pragma once

#include <allot/core/ids.hpp>
#include <allot/core/time.hpp>
#include <string_view>

namespace allot {

/// Why a job waits, or why a run was given notice.
enum class cause {
  none,
  capacity,       ///< too few GPUs are free
  fragmentation,  ///< enough GPUs are free, but they make no block
  claimed,        ///< the GPUs that would do are held for other work
  queue_order,    ///< another job goes first, or is one that the run overtook as a short job
  reservation,    ///< it waits for its reserved block, or yields to another job's
  hand_over,      ///< its GPUs are being released for it
  cap,            ///< an account is at its cap
  over_share,     ///< its account is over its share, and promises are scarce
  rule,           ///< a gate or filter of the host's own
  fair_share,     ///< a better-ranked account needs the GPUs
  priority,       ///< a higher priority needs the GPUs
  short_job,      ///< a short job of the same account needs the GPUs
  unfunded,       ///< a funded job needs the GPUs
  rotation,       ///< an equal job of the same account takes its turn
  compaction,     ///< the run moves, so that scattered GPUs make a block
  service,        ///< realtime demand needs the GPUs, or no longer needs the replica
  drain,          ///< its node is drained
  failure,        ///< a GPU failed
  cancelled,      ///< the host cancelled the job
  resources,      ///< GPUs are free, but their nodes lack the CPUs or the memory
  held,           ///< the host holds the job
  booking,        ///< the nodes are booked
};

namespace detail {
struct wording {
  std::string_view name{};
  /// Why a run was given notice, for its owner to read.
  std::string_view notice = "a rule of this scheduler needed its GPUs";
};

/// The one list of causes. -Wswitch sees to it that none is missing.
[[nodiscard]] constexpr wording wording_of(cause why) {
  switch (why) {
    case cause::none: return {"none"};
    case cause::capacity: return {"capacity"};
    case cause::fragmentation: return {"fragmentation"};
    case cause::claimed: return {"claimed"};
    case cause::queue_order:
      return {"queue_order", "it was no longer short, and an older job needed its GPUs"};
    case cause::reservation: return {"reservation", "its GPUs were reserved for another job"};
    case cause::hand_over: return {"hand_over"};
    case cause::cap: return {"cap", "its account reached its cap"};
    case cause::over_share: return {"over_share"};
    case cause::rule: return {"rule"};
    case cause::fair_share: return {"fair_share", "a better-ranked account needed its GPUs"};
    case cause::priority: return {"priority", "a job of higher priority needed its GPUs"};
    case cause::short_job: return {"short_job", "a short job of its account needed its GPUs"};
    case cause::unfunded: return {"unfunded", "it ran unfunded, and a funded job needed its GPUs"};
    case cause::rotation: return {"rotation", "an equal job of its account took its turn"};
    case cause::compaction:
      return {"compaction", "it was moved so that scattered GPUs make a block"};
    case cause::service: return {"service", "a service needed its GPUs"};
    case cause::drain: return {"drain", "its node was drained"};
    case cause::failure: return {"failure", "a GPU failed"};
    case cause::cancelled: return {"cancelled", "it was cancelled"};
    case cause::resources: return {"resources"};
    case cause::held: return {"held"};
    case cause::booking: return {"booking", "its node was booked"};
  }
  return {};
}

[[nodiscard]] inline std::string notice_text(cause why) {
  return std::string{wording_of(why).notice};
}

/// Calls `visit` on every cause, in the order of their values.
void each_cause(auto visit) {
  for (int value = 0; !wording_of(cause{value}).name.empty(); ++value) visit(cause{value});
}
}  // namespace detail

[[nodiscard]] constexpr std::string_view to_string(cause why) {
  return detail::wording_of(why).name.empty() ? "none" : detail::wording_of(why).name;
}

/// Which jobs an answer holds for, in this decision.
enum class scope {
  job,    ///< only the job that was asked about
  shape,  ///< every job of its account with the same size, models and terms
};

/// A gate's "not now".
struct refusal {
  /// The rule in a few words. The text must outlive the scheduler, as a literal does.
  std::string_view rule{};
  /// What the job would bring the limited quantity to, and the limit.
  double needed = 0;
  double limit = 0;
  /// When to ask again, if time alone can change the answer.
  instant retry_at = never;
  scope covers = scope::job;
  cause why = cause::rule;
  /// The account that the limit belongs to, if any.
  account_id account = account_id::root;
  /// Only a promise is refused: the job may still borrow idle GPUs.
  bool may_borrow = false;
};

}  // namespace allot
