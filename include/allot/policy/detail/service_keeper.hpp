#pragma once

#include <allot/policy/detail/earmark_plan.hpp>

namespace allot::detail {

/// One review of the services that need it: it retires and launches replicas, gives notice for
/// those that are due, and earmarks GPUs for each one that the forecast foresees. Claims that are
/// still right stay as they are.
template <class Cycle>
class service_keeper : earmark_plan {
 public:
  service_keeper(Cycle& cycle, std::span<const service> options, services_state& state)
      : earmark_plan{cycle, options, state}, cycle_{cycle} {}

  void review() {
    begin();
    for (const claim_handle claim : state_.old_claims) cycle_.drop(claim);
    const buffer<std::size_t>& reviewed = state_.reviewed;
    for (const std::size_t which : reviewed) {
      if (!progress_of(which).is_due) continue;
      catch_up(which);
      shrink(which);
      any_surplus_ |= has_surplus(which);
    }
    for (const std::size_t which : reviewed) take_up_claims(which);
    for (const bool only_minimum : {true, false}) {
      for (const std::size_t which : reviewed) grow(which, only_minimum);
    }
    while (std::ranges::any_of(reviewed, [this](std::size_t which) { return move_next(which); })) {
      note_widest_in_the_way();
      for (const std::size_t which : reviewed) state_.services[which].moving = next_to_move(which);
    }
    for (const std::size_t which : reviewed) keep_within_most(which);
    earmark();
    end();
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

  /// Sees to the claims of earlier reviews for replicas that are due. Each launches once it is
  /// free, and its runs get notice once they may.
  void take_up_claims(std::size_t which) {
    const service_state& own = state_.services[which];
    const auto is_touched = [this](claim_handle claim) { return cycle_[claim].touched; };
    if (!progress_of(which).is_due && std::ranges::none_of(own.launches, is_touched)) return;
    if (own.launches.empty()) return;
    const duration warmup = options_[which].warmup;
    const int launch = serving_within(which, warmup);
    progress_of(which).to_launch = launch;
    int room = serving_within(which, warmup + notice()) - count(which);
    list_awaited(which);
    for (const auto& next : state_.awaiting) {
      const claim_record& claim = cycle_[next.claim];
      if (!may_stand(claim) || room-- <= 0) {
        state_.picker.mark_earmarked(cycle_.cluster(), claim);
        cycle_.drop(next.claim);
        progress_of(which).is_due = true;
        continue;
      }
      const bool launches = count(which) < launch && cycle_.is_free(claim.gpus);
      bool needs_notice = false;
      cycle_.each_holder(claim.gpus, [&](const run_record& run) {
        needs_notice |= run.state == run_state::exposed;
      });
      cycle_.tighten(claim, claim.from);
      review_by(which, next.ready - notice());
      if (launches || (needs_notice && next.ready <= now_ + notice()))
        enact_take(which, {claim.gpus, next.ready}, launches);
    }
  }

  /// Launches the replicas that are needed now, and clears GPUs for those needed within the grace.
  void grow(std::size_t which, bool only_minimum) {
    if (only_minimum && count(which) >= minimum(which)) return;
    service_state& own = state_.services[which];
    if (!progress_of(which).is_due && !progress_of(which).to_launch && !is_hopeful(which)) return;
    const duration warmup = options_[which].warmup;
    const int launch = only_minimum ? minimum(which) : serving_within(which, warmup);
    const int due = only_minimum ? launch : serving_within(which, warmup + notice());
    better_claims(which, launch, only_minimum);
    bool changed = true;
    for (int have = count(which) + claimed(which); have < due; ++have) {
      if (changed) survey(which, only_minimum);
      const auto* found = state_.picker.pick(
          cycle_, {&record(which), now_, true, may_swap(which), false, have < launch},
          now_ + notice());
      if (found == nullptr || !may_change(which, found->gpus, run_handle::none)) break;
      changed = !cycle_.is_free(found->gpus);
      // Claims of earlier reviews may clear later than these GPUs.
      const bool at_once = (is_afresh_ ? have : count(which)) < launch &&
                           has_room(which, found->gpus) &&
                           may_change(which, found->gpus, run_handle::none);
      enact_take(which, *found, at_once);
    }
    progress_of(which).to_launch = launch;
    own.lack = count(which) < launch ? lack::any_gpus : lack::none;
    if (!only_minimum && std::ssize(state_.services[which].replicas) > count(which)) {
      if (warmup == duration::zero()) shrink(which);
      review_when_warm(which);
    }
  }

  /// Whether a service that lacks replicas could find what an earlier one in this review did not.
  [[nodiscard]] bool is_hopeful(std::size_t which) const {
    const lack own = state_.services[which].lack;
    const int within_reach =
        cycle_.free_gpus() + (own == lack::any_gpus ? cycle_.gpus_in(run_state::exposed) : 0);
    if (own == lack::none) return false;
    return any_surplus_ || (within_reach > 0 && options_[which].gpus_per_replica <
                                                    unfound_[static_cast<std::size_t>(own)]);
  }

  /// Moves the claims that are the last to clear to GPUs that do so sooner.
  void better_claims(std::size_t which, int launch, bool only_minimum) {
    if (claimed(which) == 0 || is_afresh_) return;
    list_awaited(which);
    const instant on_time = now_ + notice();
    for (; !state_.awaiting.empty(); state_.awaiting.pop_back()) {
      const auto last = state_.awaiting.back();
      const bool is_urgent = count(which) < launch;
      if (last.ready == instant{} || (last.ready <= on_time && !is_urgent)) return;
      survey(which, only_minimum);
      const replica_picker::request wanted{&record(which), now_, true, true, false, is_urgent};
      const block before = cycle_[last.claim].gpus;
      auto bound = state_.picker.to_better(cycle_.cluster(), before, wanted, on_time);
      if (!progress_of(which).is_due) bound = std::min(bound, {on_time.count() + 1});
      const auto* found = state_.picker.pick(cycle_, wanted, on_time, bound);
      if (found == nullptr) return note_unfound(which, last.ready > on_time);
      cycle_.drop(last.claim);
      state_.picker.give_back(cycle_.cluster(), before);
      enact_take(which, *found, is_urgent);
    }
  }

  void note_unfound(std::size_t which, bool any_would_do) {
    for (const lack kind : {lack::free_gpus, any_would_do ? lack::any_gpus : lack::free_gpus}) {
      int& width = unfound_[static_cast<std::size_t>(kind)];
      width = std::min(width, options_[which].gpus_per_replica);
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
      review_by(which, warm_time(which, cycle_[run]));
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
    state_.picker.survey(cycle_);
    replica_picker::request wanted{&record(which), now_, true, may_swap(which), true};
    if (is_in_the_way(which, cycle_[old])) wanted.spares_width = state_.clearing.gpus.count();
    const auto* found = state_.picker.pick(cycle_, wanted, now_ + notice());
    if (found == nullptr || !may_change(which, found->gpus, old)) {
      review_by(which, now_ + patience);
      return false;
    }
    return enact_take(which, *found, true);
  }

  /// The runs on those GPUs get their notice in a later review, if they cannot have it yet.
  bool enact_take(std::size_t which, const replica_picker::choice& found, bool launch) {
    review_by(which, found.ready - notice());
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

  /// Claims GPUs for each further replica that a forecast calls for. The soonest choose first,
  /// whatever their service, since they have the fewest GPUs to choose from.
  void earmark() {
    state_.foreseen.clear();
    state_.old_claims.clear();
    for (const std::size_t which : state_.reviewed) {
      const service_state& own = state_.services[which];
      if (own.in_review.is_due || own.in_review.earmarks_before != own.earmarks.size())
        foresee(which);
    }
    for (const claim_handle claim : state_.old_claims) {
      state_.picker.mark_earmarked(cycle_.cluster(), cycle_[claim]);
      cycle_.drop(claim);
    }
    if (state_.foreseen.empty()) return;
    std::sort(state_.foreseen.begin(), state_.foreseen.end());
    state_.picker.survey(cycle_);
    for (std::size_t at = 0; at < state_.foreseen.size(); ++at) {
      const auto next = state_.foreseen[at];
      const job_record& service = record(next.which);
      const auto* found = state_.picker.pick(cycle_, {&service, next.at, false}, now_ + notice());
      if (found == nullptr) continue;
      const bool displaces = put_back_later_claims(found->gpus);
      cycle_.enact([&](auto& change) {
        const instant from = std::max(next.at, found->ready);
        return change.reserve(service, found->gpus, from, false) != claim_handle::none;
      });
      if (displaces) state_.picker.survey(cycle_);
    }
  }

  /// Drops the forecasts' claims on these GPUs, to be made again in their turn. Returns whether
  /// there were any.
  bool put_back_later_claims(const block& gpus) {
    const auto is_earmark = [](const claim_record& claim) {
      return claim.kind == claim_kind::forecast;
    };
    const std::size_t before = state_.foreseen.size();
    for (claim_handle claim{};
         (claim = cycle_.find_claim(gpus, is_earmark)) != claim_handle::none;) {
      state_.foreseen.insert_sorted(
          {cycle_[claim].from, service_number(cycle_[cycle_[claim].job].id)}, std::less{});
      cycle_.drop(claim);
    }
    return state_.foreseen.size() > before;
  }

  /// For each kind of lack, the narrowest replica for which this review has found nothing.
  std::array<int, 3> unfound_{0, INT_MAX, INT_MAX};
  /// A service that was due keeps replicas that another may take.
  bool any_surplus_ = false;
  Cycle& cycle_;
};

}  // namespace allot::detail
