#pragma once

#include <allot/policy/detail/service_state.hpp>

namespace allot::detail {

/// What one review of the services should do, worked out from the facts. It changes no run or
/// claim.
class service_plan {
 protected:
  service_plan(const facts& view, std::span<const service> options, services_state& state)
      : view_{view}, options_{options}, state_{state}, now_{view.now()} {}

  /// Lists the services that are due or lack replicas. If the review starts afresh that is all of
  /// them, and it lists their claims too.
  void begin();
  /// Says when the next review is due.
  void end();
  void catch_up(std::size_t which);

  [[nodiscard]] const job_record& record(std::size_t which) const {
    return view_[state_.services[which].record];
  }

  [[nodiscard]] service_needs needs(std::size_t which) const {
    return {options_[which], state_.services[which].seen, now_};
  }

  [[nodiscard]] int minimum(std::size_t which) const { return fewest_replicas(options_[which]); }

  /// Whether its GPUs are healthy, and no booking is near.
  [[nodiscard]] bool is_sound(const run_record& replica) const {
    const auto is_near = [&](const booking_record& next) {
      return next.from <= now_ + lead_ && replica.gpus.overlaps(next.gpus);
    };
    return view_.is_healthy(replica.gpus) && std::ranges::none_of(view_.bookings(), is_near);
  }

  /// `never` while the host has yet to say.
  [[nodiscard]] instant warm_time(std::size_t which, const run_record& replica) const;

  /// Replicas on healthy GPUs that are warm by `time`.
  [[nodiscard]] int count(std::size_t which, instant time = never) const;

  /// The most replicas that must be serving from now until `ahead` from now.
  [[nodiscard]] int serving_within(std::size_t which, duration ahead);

  /// The replicas that may stay: those that demand needs, or needs within the `scale_down_delay`.
  [[nodiscard]] int to_keep(std::size_t which);

  [[nodiscard]] bool is_in_the_way(std::size_t which, const run_record& replica) const {
    return replica.gpus.overlaps(state_.clearing.gpus) &&
           !is_left_to_planner(options_[which], state_.services[which]);
  }
  /// The widest replicas move first, before others have split the room that they need.
  void note_widest_in_the_way();

  /// Whether the replica could stay, but a new one is wanted in its place.
  [[nodiscard]] bool is_to_be_replaced(std::size_t which, const run_record& replica) const;
  /// The first such replica, or `none`. They move one at a time, so a service loses no capacity.
  [[nodiscard]] run_handle next_to_move(std::size_t which) const;

  [[nodiscard]] int most_replicas(std::size_t which) const {
    return options_[which].max_gpus.value_or(max_cluster_gpus) / options_[which].gpus_per_replica;
  }

  /// How far ahead of a launch notice must be given.
  [[nodiscard]] duration notice() const { return state_.longest_grace; }

  void review_by(std::size_t which, instant time) {
    if (time > now_)
      progress_of(which).next_review = std::min(progress_of(which).next_review, time);
  }

  [[nodiscard]] service_state::progress& progress_of(std::size_t which) {
    return state_.services[which].in_review;
  }

  /// Whether a claim of an earlier review may stay.
  [[nodiscard]] bool may_stand(const claim_record& claim) const {
    return !claim.gpus.overlaps(state_.clearing.gpus) &&
           std::ranges::none_of(view_.bookings(), [&](const booking_record& next) {
             return next.from - lead_ <= std::max(now_, claim.from) &&
                    claim.gpus.overlaps(next.gpus);
           });
  }

  [[nodiscard]] std::uint32_t first_gpu(const block& gpus) const {
    return view_.cluster().layout_of(gpus.begin()->node).first_gpu +
           static_cast<std::uint32_t>(std::countr_zero(gpus.begin()->gpus));
  }

  /// Lists the service's claims for replicas that are due, the soonest to clear first.
  void list_awaited(std::size_t which);

  void keep_if_counted_on(job_handle service, const block& gpus) {
    if (options_[service_number(view_[service].id)].forecast == forecast::exact)
      state_.picker.mark_kept(view_.cluster(), gpus, service);
  }

  /// Whether the swap cap has room for a replica on any GPUs.
  [[nodiscard]] bool may_swap(std::size_t which) const;

  /// Whether the swap cap lets the service gain `more` and lose the replica `less`.
  [[nodiscard]] bool may_change(std::size_t which, const block& more, run_handle less);

  /// The replica to retire first, of those on healthy GPUs or of the others: a cold one, then one
  /// that is to be replaced, then the lowest, so that the service drifts to the cluster's end. Null
  /// if the swap cap allows none.
  const run_record* first_to_retire(std::size_t which, bool sound);

  /// A replica may be taken by a service of higher priority, for another's minimum, or if its own
  /// service only keeps it in case demand returns.
  void survey(std::size_t which, bool for_minimum);

  /// Whether the service comes before the other, whose replicas it may then take.
  [[nodiscard]] bool outranks(std::size_t which, std::size_t other) const {
    return other != which &&
           (options_[other].priority < options_[which].priority || count(which) < minimum(which));
  }

  [[nodiscard]] bool has_surplus(std::size_t which) const {
    const service_state& own = state_.services[which];
    return own.moving == run_handle::none && count(which) > own.needed;
  }

  [[nodiscard]] int claimed(std::size_t which) const {
    return static_cast<int>(state_.services[which].launches.size());
  }

  /// Proposes to launch a replica on the chosen GPUs, or else to clear them for it.
  bool take(proposals& change, std::size_t which, const replica_picker::choice& found,
            bool launch) const;

  const facts& view_;
  std::span<const service> options_;
  services_state& state_;
  instant now_;
  /// How long before a booking a replica must begin to move, for its successor to be warm in time.
  duration lead_{};
  int widest_in_the_way_ = 0;
  bool is_afresh_ = false;

 private:
  /// Whether GPUs are being cleared for a service that this one comes before.
  [[nodiscard]] bool has_lesser_claims(std::size_t which) const {
    return std::ranges::any_of(state_.reviewed, [&](std::size_t other) {
      return claimed(other) > 0 && outranks(which, other);
    });
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void service_plan::begin() {
  state_.picker.reset(view_.cluster());
  for (std::size_t which = 0; which < options_.size() && !view_.bookings().empty(); ++which) {
    lead_ = std::max(lead_, options_[which].warmup + notice() + record(which).protection.grace);
  }
  for (const booking_record& booking : view_.bookings())
    state_.picker.mark_booked(view_.cluster(), booking, lead_);
  state_.picker.mark_in_the_way(view_.cluster(), state_.clearing.gpus);
  note_widest_in_the_way();
  is_afresh_ = state_.starts_afresh || state_.always_afresh;
  // In case a hook throws before the end.
  state_.review_all();
  state_.reviewed.clear();
  for (const std::size_t which : state_.by_priority) {
    service_state& own = state_.services[which];
    // Replicas leave a clearing in an order that spans services.
    const bool is_due = is_afresh_ || own.review_at <= now_ || own.moving != run_handle::none ||
                        widest_in_the_way_ > 0;
    if (!is_due && own.lack == lack::none && own.launches.empty()) continue;
    state_.reviewed.push_back(which);
    own.in_review = {is_due, is_due ? never : own.review_at, own.earmarks.size(),
                     own.replicas.size()};
    for (const booking_record& booking : view_.bookings()) review_by(which, booking.from - lead_);
  }
  state_.old_claims.clear();
  if (!is_afresh_) return;
  for (const claim_kind kind : {claim_kind::forecast, claim_kind::replica}) {
    for (const claim_handle claim : view_.claims(kind)) {
      state_.old_claims.push_back(claim);
      state_.picker.mark_earmarked(view_.cluster(), view_[claim]);
      keep_if_counted_on(view_[claim].job, view_[claim].gpus);
    }
  }
}

ALLOT_COMMON void service_plan::end() {
  state_.starts_afresh = false;
  for (const std::size_t which : state_.reviewed) {
    service_state& own = state_.services[which];
    const bool was_robbed =
        !own.in_review.is_due && own.replicas.size() < own.in_review.replicas_before;
    own.review_at = was_robbed ? instant{} : own.in_review.next_review;
    if (own.lack == lack::none || !own.in_review.to_launch) continue;
    const auto is_in_hand = [&](claim_handle claim) {
      return !view_.is_shielded(view_[claim].gpus);
    };
    const bool has_all = count(which) + claimed(which) >= *own.in_review.to_launch &&
                         std::ranges::all_of(own.launches, is_in_hand);
    own.lack = has_all ? lack::free_gpus : lack::any_gpus;
    state_.starts_afresh |=
        !has_all && !is_afresh_ && own.in_review.is_due && has_lesser_claims(which);
  }
  state_.review_at = state_.starts_afresh ? instant{} : never;
  state_.lack = lack::none;
  for (const service_state& own : state_.services) {
    state_.review_at = std::min(state_.review_at, own.review_at);
    state_.lack = std::max(state_.lack, own.lack);
  }
}

ALLOT_COMMON void service_plan::list_awaited(std::size_t which) {
  state_.awaiting.clear();
  for (const claim_handle claim : state_.services[which].launches) {
    const block& gpus = view_[claim].gpus;
    instant ready = now_;
    view_.each_holder(gpus, [&](const run_record& run) {
      const bool goes_on = run.state == run_state::safe && run.safe_until == never;
      ready = std::max(ready, goes_on ? view_.presumed_end(run) : view_.clears_at(run));
    });
    state_.awaiting.push_back({view_.is_free(gpus) ? instant{} : ready, first_gpu(gpus), claim});
  }
  std::sort(state_.awaiting.begin(), state_.awaiting.end());
}

ALLOT_COMMON void service_plan::note_widest_in_the_way() {
  widest_in_the_way_ = 0;
  for (std::size_t which = 0; which < options_.size() && !state_.clearing.gpus.empty(); ++which) {
    for (const run_handle run : state_.services[which].replicas) {
      if (is_in_the_way(which, view_[run]))
        widest_in_the_way_ = std::max(widest_in_the_way_, view_[run].width);
    }
  }
}

ALLOT_COMMON void service_plan::catch_up(std::size_t which) {
  state_.services[which].seen.advance(now_);
  state_.services[which].held.each_recent(now_, [&](const block& gpus) {
    state_.picker.mark_recent(view_.cluster(), gpus, record(which).id);
  });
  state_.services[which].moving = next_to_move(which);
}

ALLOT_COMMON instant service_plan::warm_time(std::size_t which, const run_record& replica) const {
  if (!options_[which].awaits_ready) return warm_at(options_[which], replica.started);
  if (std::ranges::count(state_.services[which].ready, replica.handle) > 0) return replica.started;
  return view_.looks_ahead() ? warm_at(options_[which], replica.started) : never;
}

ALLOT_COMMON int service_plan::to_keep(std::size_t which) {
  const service& options = options_[which];
  service_state& own = state_.services[which];
  const duration delay = scale_down_delay(options);
  own.needed = serving_within(which, options.warmup + notice());
  if (delay == duration::zero()) return own.needed;
  // Replicas that were adopted may have been needed until a moment ago.
  if (own.lately.empty()) own.lately.note(now_, count(which), delay);
  // Where the curve is known, a replica stays if it will be needed again, not because it was.
  const bool is_known = options.forecast == forecast::exact;
  const bool is_as_known = is_known && own.seen.level() <= options.curve.at(now_);
  own.lately.note(now_, is_as_known ? 0 : own.needed, delay);
  review_by(which, own.lately.falls_at(delay));
  const int soon = is_known ? serving_within(which, options.warmup + notice() + delay) : 0;
  return std::min(std::max({own.needed, own.lately.peak(), soon}), most_replicas(which));
}

ALLOT_COMMON bool service_plan::is_to_be_replaced(std::size_t which,
                                                  const run_record& replica) const {
  const service_state& own = state_.services[which];
  return std::ranges::count(own.outdated, replica.handle) > 0 ||
         (replica.width >= widest_in_the_way_ && is_in_the_way(which, replica));
}

ALLOT_COMMON run_handle service_plan::next_to_move(std::size_t which) const {
  const service_state& own = state_.services[which];
  if (own.outdated.empty() && state_.clearing.gpus.empty()) return run_handle::none;
  run_handle first = run_handle::none;
  for (const run_handle run : own.replicas) {
    if (!is_to_be_replaced(which, view_[run]) || !is_sound(view_[run])) continue;
    if (warm_time(which, view_[run]) > now_) return run;
    if (first == run_handle::none) first = run;
  }
  return first;
}

ALLOT_COMMON int service_plan::count(std::size_t which, instant time) const {
  const buffer<run_handle>& replicas = state_.services[which].replicas;
  const bool are_sound = view_.bookings().empty() && view_.healthy_gpus() == view_.cluster().gpus();
  const bool are_warm = time == never || (options_[which].warmup == duration::zero() &&
                                          !options_[which].awaits_ready);
  if (are_sound && are_warm) return static_cast<int>(replicas.size());
  return static_cast<int>(std::ranges::count_if(replicas, [&](run_handle run) {
    return warm_time(which, view_[run]) <= time && (are_sound || is_sound(view_[run]));
  }));
}

ALLOT_COMMON int service_plan::serving_within(std::size_t which, duration ahead) {
  const service_needs need = needs(which);
  int most = 0;
  instant time = now_;
  for (; time <= now_ + ahead; time = need.next_change(time)) {
    most = std::max(most, need.serving(time));
  }
  review_by(which, need.next_change(now_));
  if (time != never) review_by(which, time - ahead);
  return most;
}

ALLOT_COMMON bool service_plan::may_swap(std::size_t which) const {
  const service& options = options_[which];
  return !options.max_swaps ||
         state_.services[which].held.swaps(now_) + options.gpus_per_replica <= *options.max_swaps;
}

ALLOT_COMMON bool service_plan::may_change(std::size_t which, const block& more, run_handle less) {
  const service_state& own = state_.services[which];
  if (!options_[which].max_swaps) return true;
  swap_log changed = own.held;
  if (less != run_handle::none) changed.lose(view_[less].gpus, now_);
  changed.gain(more, warm_at(options_[which], now_));
  // After a failure the cap may be broken already; then a change must not make that worse.
  if (changed.swaps(now_) <= std::max(own.held.swaps(now_), *options_[which].max_swaps))
    return true;
  review_by(which, own.held.eases_at(now_));
  return false;
}

ALLOT_COMMON const run_record* service_plan::first_to_retire(std::size_t which, bool sound) {
  const auto rank = [&](const run_record& run) {
    const duration warmed = warm_time(which, run) <= now_ ? forever : now_ - run.started;
    return std::array<std::uint64_t, 4>{static_cast<std::uint64_t>(warmed.count()),
                                        is_to_be_replaced(which, run) ? 0U : 1U,
                                        run.gpus.begin()->node, run.gpus.begin()->gpus};
  };
  const run_record* first = nullptr;
  std::array<std::uint64_t, 4> least{};
  for (const run_handle handle : state_.services[which].replicas) {
    const run_record& run = view_[handle];
    const auto next = rank(run);
    if ((first != nullptr && next >= least) || is_sound(run) != sound ||
        !may_change(which, {}, handle))
      continue;
    first = &run;
    least = next;
  }
  return first;
}

ALLOT_COMMON void service_plan::survey(std::size_t which, bool for_minimum) {
  state_.picker.survey(view_);
  for (std::size_t other = 0; other < options_.size(); ++other) {
    const service_state& own = state_.services[other];
    const bool is_lesser = for_minimum || options_[other].priority < options_[which].priority;
    if (other == which || (!is_lesser && std::ssize(own.replicas) <= own.needed) ||
        count(other) <= minimum(other) || !(is_lesser || has_surplus(other)))
      continue;
    for (const run_handle run : own.replicas) {
      if (may_change(other, {}, run)) state_.picker.mark_spare(view_.cluster(), view_[run].gpus);
    }
  }
}

ALLOT_COMMON bool service_plan::take(proposals& change, std::size_t which,
                                     const replica_picker::choice& found, bool launch) const {
  const job_record& service = record(which);
  const bool in_grace = found.ready <= now_ + notice();
  const auto any = [](const claim_record& /*claim*/) { return true; };
  for (claim_handle claim{}; (claim = view_.find_claim(found.gpus, any)) != claim_handle::none;) {
    change.drop(claim, true);
  }
  if (launch && view_.is_free(found.gpus)) return change.start(service, found.gpus) != nullptr;
  bool cleared = true;
  view_.each_holder(found.gpus, [&](const run_record& run) {
    if (!in_grace || run.state == run_state::leaving) return;
    if (run.is_replica()) cleared &= change.retire(run);
    if (run.state == run_state::exposed) cleared &= change.preempt(run, cause::service, &service);
  });
  return cleared && change.reserve(service, found.gpus, now_) != claim_handle::none;
}
#endif

}  // namespace allot::detail
