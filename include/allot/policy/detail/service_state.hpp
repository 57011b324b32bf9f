#pragma once

#include <allot/policy/detail/replica_picker.hpp>
#include <allot/policy/detail/service_needs.hpp>
#include <allot/policy/detail/swap_log.hpp>
#include <allot/policy/detail/trailing_peak.hpp>

namespace allot::detail {

/// What is known of one service.
struct service_state {
  job_handle record = job_handle::none;
  demand_watch seen{};
  /// Those with no notice.
  buffer<run_handle> replicas{};
  /// A planner may move its replicas at will, so it needs no GPUs earmarked.
  bool fluid = false;
  /// Kept only if it has `max_swaps`.
  swap_log held{};
  /// The replicas that demand has called for within the `scale_down_delay`.
  trailing_peak lately{};
  /// Those that the host has reported so, until they are released.
  buffer<run_handle> ready{};
  buffer<run_handle> outdated{};
  /// From the last review: the replicas that demand needs, and the one that is being replaced.
  int needed = 0;
  run_handle moving = run_handle::none;

  void persist(auto& archive) {
    archive(seen, replicas, held);
    if (archive.version() >= 2) archive(lately, ready, outdated, needed, moving);
  }
};

/// GPUs that services leave, since a job has no block without them.
struct clearing {
  job_id job = 0;
  /// Empty if there is no such job.
  block gpus{};
};

struct services_state {
  /// When a further replica must launch, and its service.
  struct launch {
    instant at{};
    std::size_t which = 0;

    bool operator<(const launch& other) const {
      return at != other.at ? at < other.at : which < other.which;
    }
  };

  std::vector<service_state> services{};
  /// Positions in `services`, the highest priority first.
  buffer<std::size_t> by_priority{};
  /// The cluster less what services always hold.
  gpu_pool left_for_jobs{};
  /// The longest that any job so far has needed to be cleared, and its longest grace.
  duration longest_span{};
  duration longest_grace{};
  instant review_at{};
  /// A service lacks a replica, so every decision looks for one.
  bool wanting = false;
  detail::clearing clearing{};
  /// Waiting jobs that services might block, to be looked at; or all of them.
  buffer<job_id> suspects{};
  bool suspects_all = true;
  /// One was blocked, and no way was found for it, so each run that ends is worth another look.
  bool has_blocked = false;
  replica_picker picker{};
  gpu_pool beside_services{};
  buffer<claim_handle> old_claims{};
  buffer<launch> foreseen{};

  /// Services that were added since keep their fresh state.
  void persist(auto& archive) {
    std::size_t count = services.size();
    archive(count, longest_span, longest_grace, review_at, wanting);
    archive.require(count <= services.size(), "it has a service that this scheduler lacks");
    for (service_state& next : std::span{services}.first(count)) archive(next);
    if (archive.version() >= 2)
      archive(clearing.job, clearing.gpus, suspects, suspects_all, has_blocked);
    if (count < services.size()) review_at = {};
  }
};

/// Whether a planner moves the service's replicas out of jobs' way. It makes no move that takes
/// longer than one step of a swap cap.
[[nodiscard]] inline bool is_left_to_planner(const service& options, const service_state& own) {
  return own.fluid && !options.max_swaps;
}

/// Replicas of time 0 count as warm, as on a cluster that was already serving.
[[nodiscard]] inline instant warm_at(const service& options, instant launched) {
  return launched > instant::zero() ? launched + options.warmup : launched;
}

}  // namespace allot::detail
