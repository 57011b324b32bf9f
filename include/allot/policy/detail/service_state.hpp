#pragma once

#include <allot/policy/detail/replica_picker.hpp>
#include <allot/policy/detail/service_ground.hpp>
#include <allot/policy/detail/service_needs.hpp>
#include <allot/policy/detail/swap_log.hpp>
#include <allot/policy/detail/trailing_peak.hpp>

namespace allot::detail {

/// What would get a service the replicas that it needs now any sooner.
enum class lack : std::uint8_t {
  none,
  free_gpus,  ///< it waits only for runs that have notice
  any_gpus,   ///< free ones, or those of exposed runs
};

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
  /// Its claims, in no order: for replicas that are due, and for those that a forecast foresees.
  buffer<claim_handle> launches{};
  buffer<claim_handle> earmarks{};
  instant review_at{};
  detail::lack lack = lack::none;

  /// What a review that is under way has found.
  struct progress {
    /// If not, it only sees to the replicas that wait for GPUs.
    bool is_due = false;
    instant next_review = never;
    std::size_t earmarks_before = 0;
    std::size_t replicas_before = 0;
    /// Empty if it has not looked for GPUs.
    std::optional<int> to_launch{};
  } in_review{};

  [[nodiscard]] buffer<claim_handle>& claims(claim_kind kind) {
    return kind == claim_kind::replica ? launches : earmarks;
  }

  void persist(auto& archive) {
    archive(seen, replicas, held);
    if (archive.version() >= 2) archive(lately, ready, outdated, needed, moving);
    if (archive.version() >= 3) archive(review_at, lack);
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

  /// A claim for a replica that is due, and when its GPUs can be clear.
  struct awaited {
    instant ready{};
    std::uint32_t first_gpu = 0;
    claim_handle claim = claim_handle::none;

    bool operator<(const awaited& other) const {
      return ready != other.ready ? ready < other.ready : first_gpu > other.first_gpu;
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
  /// The soonest and the worst of the services' own.
  instant review_at{};
  detail::lack lack = lack::none;
  /// Something has happened that bears on every claim, so the next review makes them all afresh.
  bool starts_afresh = true;
  /// So does every review where claims depend on each other: under an `exact` forecast, a swap cap
  /// or a planner.
  bool always_afresh = false;
  /// Tells whether a snapshot was taken under the same options.
  std::uint64_t options_hash = 0;
  bool has_new_options = false;
  detail::clearing clearing{};
  /// Waiting jobs that services might block, to be looked at; or all of them.
  buffer<job_id> suspects{};
  bool suspects_all = true;
  /// One was blocked, and no way was found for it, so each run that ends is worth another look.
  bool has_blocked = false;
  /// Accounts take turns to be looked at: the last that was, and how many are still to be.
  std::size_t last_account = 0;
  std::size_t accounts_left = 0;
  instant next_look{};
  replica_picker picker{};
  service_ground ground{};
  // Memory for reviews.
  gpu_pool beside_services{};
  mutable gpu_pool usable{};
  mutable block found{};
  buffer<gpu_mask> movable{};
  buffer<const block*> in_the_way{};
  buffer<std::size_t> reviewed{};
  buffer<awaited> awaiting{};
  buffer<claim_handle> old_claims{};
  buffer<instant> times{};
  buffer<launch> foreseen{};

  void review_soon(std::size_t which) { review_at = services[which].review_at = {}; }

  void review_all() {
    review_at = {};
    starts_afresh = true;
  }

  /// Services that were added since keep their fresh state.
  void persist(auto& archive) {
    std::size_t count = services.size();
    bool wanting = lack != lack::none;
    archive(count, longest_span, longest_grace, review_at, wanting);
    archive.require(count <= services.size(), "it has a service that this scheduler lacks");
    for (service_state& next : std::span{services}.first(count)) archive(next);
    if (archive.version() >= 2)
      archive(clearing.job, clearing.gpus, suspects, suspects_all, has_blocked);
    std::uint64_t saved_hash = options_hash;
    if (archive.version() >= 3) {
      archive(lack, starts_afresh, last_account, accounts_left, next_look, saved_hash);
    } else if (wanting) {
      lack = lack::any_gpus;
    }
    if (count == services.size() && saved_hash == options_hash) return;
    has_new_options = true;
    review_all();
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
