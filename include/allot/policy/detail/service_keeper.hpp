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
    while (std::ranges::any_of(state_.by_priority,
                               [this](std::size_t which) { return move_next(which); })) {
      note_widest_in_the_way();
      for (const std::size_t which : state_.by_priority)
        state_.services[which].moving = next_to_move(which);
    }
    for (const std::size_t which : state_.by_priority) keep_within_most(which);
    earmark();
    state_.review_at = review_at_;
  }

 private:
  /// How often a replica that found nowhere to move looks again.
  static constexpr duration patience = std::chrono::minutes{1};

  bool retire(const run_record* replica, cause why) {
    if (replica == nullptr) return false;
    keep_if_counted_on(replica->job, replica->gpus);
    return cycle_.enact([&](proposals& change) { return change.retire(*replica, why); });
  }

  /// Retires what demand no longer needs. Replicas on drained GPUs go as soon as others are warm.
  void shrink(std::size_t which) {
    run_handle& moving = state_.services[which].moving;
    const int keep = to_keep(which);
    const int missing_warm = std::max(0, needs(which).serving(now_) - count(which, now_));
    while (std::ssize(state_.services[which].replicas) - count(which) > missing_warm) {
      if (!retire(first_to_retire(which, false), cause::drain)) break;
    }
    while (count(which) > keep + (moving != run_handle::none ? 1 : 0)) {
      if (!retire(first_to_retire(which, true), cause::service)) break;
      moving = next_to_move(which);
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
      const auto* found = state_.picker.pick(
          cycle_, {&record(which), now_, true, may_swap(which), false, have < launch},
          now_ + notice());
      if (found == nullptr || !may_change(which, found->gpus, run_handle::none)) break;
      changed = !cycle_.is_free(found->gpus);
      const bool at_once = have < launch && has_room(which, found->gpus) &&
                           may_change(which, found->gpus, run_handle::none);
      enact_take(which, *found, at_once);
    }
    state_.wanting |= count(which) < launch;
    if (!only_minimum && std::ssize(state_.services[which].replicas) > count(which)) {
      if (warmup == duration::zero()) shrink(which);
      review_when_warm(which);
    }
  }

  /// A successor gives way if the swap cap has come to keep the old replica.
  void keep_within_most(std::size_t which) {
    const buffer<run_handle>& replicas = state_.services[which].replicas;
    const auto is_warm = [&](run_handle run) { return warm_time(which, cycle_[run]) <= now_; };
    if (std::ssize(replicas) == most_replicas(which) + 1 && options_[which].max_swaps &&
        std::ranges::all_of(replicas, is_warm))
      retire(&cycle_[replicas[replicas.size() - 1]], cause::service);
  }

  void review_when_warm(std::size_t which) {
    for (const run_handle run : state_.services[which].replicas)
      review_by(warm_time(which, cycle_[run]));
  }

  /// Launches a successor for the replica that is to move, and retires that one once the others are
  /// enough without it. Returns whether it has gone.
  bool move_next(std::size_t which) {
    const service_state& own = state_.services[which];
    if (own.moving == run_handle::none || cycle_[own.moving].state != run_state::safe) return false;
    const run_handle old = own.moving;
    const int needed = own.needed;
    const bool is_cold = warm_time(which, cycle_[old]) > now_;
    const bool is_outdated = std::ranges::count(own.outdated, old) > 0;
    // One that has yet to serve, and never should, only takes up room.
    bool may_go = is_cold && is_outdated;
    if (!may_go && count(which) == needed && claimed(which) == 0 && !launch_successor(which, old)) {
      // With no other GPUs to be had, it leaves its own to the new one.
      may_go = is_outdated && needed > 1 && count(which, now_) == needed;
    }
    review_when_warm(which);
    may_go |= count(which, now_) - (is_cold ? 0 : 1) >= needed;
    if (!may_go) return false;
    if (may_change(which, {}, old) && retire(&cycle_[old], cause::service)) {
      grow(which, false);
      return true;
    }
    return false;
  }

  /// Returns false if there are no GPUs for one, even later.
  bool launch_successor(std::size_t which, run_handle old) {
    state_.picker.survey(cycle_, [](const run_record& /*run*/) { return false; });
    replica_picker::request wanted{&record(which), now_, true, may_swap(which), true};
    if (is_in_the_way(which, cycle_[old])) wanted.spares_width = state_.clearing.gpus.count();
    const auto* found = state_.picker.pick(cycle_, wanted, now_ + notice());
    if (found == nullptr || !may_change(which, found->gpus, old)) {
      review_by(now_ + patience);
      return false;
    }
    return enact_take(which, *found, true);
  }

  /// The runs on those GPUs get their notice in a later review, if they cannot have it yet.
  bool enact_take(std::size_t which, const replica_picker::choice& found, bool launch) {
    review_by(found.ready - notice());
    return cycle_.enact([&](proposals& change) { return take(change, which, found, launch); });
  }

  /// At `max_gpus`, the successor of a replica on drained or booked GPUs loads beside it. Under a
  /// swap cap that must be sure to let the old one go, or both would serve.
  bool has_room(std::size_t which, const block& gpus) {
    const buffer<run_handle>& replicas = state_.services[which].replicas;
    const std::ptrdiff_t beyond = std::ssize(replicas) - most_replicas(which);
    if (beyond < 0 || !options_[which].max_swaps) return true;
    return beyond == 0 && std::ranges::any_of(replicas, [&](run_handle run) {
             return !is_sound(cycle_[run]) && may_change(which, gpus, run);
           });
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
