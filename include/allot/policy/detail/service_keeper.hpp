#pragma once

#include <allot/policy/detail/service_plan.hpp>

namespace allot::detail {

/// One review of all services: it retires and launches replicas, gives notice for those that are
/// due, and earmarks GPUs for each one that the forecast foresees.
template <class Cycle>
class service_keeper : service_plan {
 public:
  service_keeper(Cycle& cycle, std::span<const service> options, services_state& state)
      : service_plan{cycle, options, state}, cycle_{cycle} {}

  void review() {
    begin();
    for (const claim_handle claim : state_.old_claims) cycle_.drop(claim);
    for (const std::size_t which : state_.by_priority) {
      catch_up(which);
      shrink(which);
    }
    for (const bool only_minimum : {true, false}) {
      for (const std::size_t which : state_.by_priority) grow(which, only_minimum);
    }
    earmark();
    state_.review_at = review_at_;
  }

 private:
  bool retire(const run_record* replica, cause why) {
    return replica != nullptr &&
           cycle_.enact([&](proposals& change) { return change.retire(*replica, why); });
  }

  /// Retires what demand no longer needs. Replicas on drained GPUs go as soon as others are warm.
  void shrink(std::size_t which) {
    const int keep = serving_within(which, options_[which].warmup + notice());
    const int missing_warm = std::max(0, needs(which).serving(now_) - count(which, now_));
    while (std::ssize(state_.services[which].replicas) - count(which) > missing_warm) {
      if (!retire(first_to_retire(which, false), cause::drain)) break;
    }
    while (count(which) > keep) {
      if (!retire(first_to_retire(which, true), cause::service)) break;
    }
  }

  /// Launches the replicas that are needed now, and clears GPUs for those needed within the grace.
  void grow(std::size_t which, bool only_minimum) {
    const duration warmup = options_[which].warmup;
    const int launch = only_minimum ? minimum(which) : serving_within(which, warmup);
    const int due = only_minimum ? launch : serving_within(which, warmup + notice());
    bool changed = true;
    for (int have = count(which) + claimed(which); have < due; ++have) {
      if (changed) survey(which, only_minimum);
      const auto* found = state_.picker.pick(cycle_, {&record(which), now_, true, may_swap(which)},
                                             now_ + notice());
      if (found == nullptr || !may_change(which, found->gpus, run_handle::none)) break;
      changed = !cycle_.is_free(found->gpus);
      const bool at_once =
          have < launch && has_room(which) && may_change(which, found->gpus, run_handle::none);
      cycle_.enact([&](proposals& change) { return take(change, which, *found, at_once); });
    }
    state_.wanting |= count(which) < launch;
    if (!only_minimum && std::ssize(state_.services[which].replicas) > count(which)) {
      if (warmup == duration::zero()) shrink(which);
      for (const run_handle run : state_.services[which].replicas)
        review_by(cycle_[run].started + warmup);
    }
  }

  /// At `max_gpus`, a replica on drained GPUs must go before its successor can come.
  bool has_room(std::size_t which) {
    const buffer<run_handle>& replicas = state_.services[which].replicas;
    const service& options = options_[which];
    if (std::ssize(replicas) <
        options.max_gpus.value_or(max_cluster_gpus) / options.gpus_per_replica) {
      return true;
    }
    for (const run_handle run : replicas) {
      if (!is_sound(cycle_[run]))
        return may_change(which, {}, run) && retire(&cycle_[run], cause::drain);
    }
    return false;
  }

  /// Claims GPUs for each further replica that a forecast calls for.
  void earmark() {
    foresee_all();
    for (const auto& next : state_.foreseen) {
      const job_record& service = record(next.which);
      const auto* found = state_.picker.pick(cycle_, {&service, next.at, false}, now_ + notice());
      if (found == nullptr) continue;
      cycle_.enact([&](auto& change) {
        const instant from = std::max(next.at, found->ready);
        return change.reserve(service, found->gpus, from, false) != claim_handle::none;
      });
    }
  }

  Cycle& cycle_;
};

}  // namespace allot::detail
