#pragma once

#include <allot/policy/detail/service_state.hpp>

namespace allot::detail {

/// What one review of the services should do, worked out from the facts. It changes no run or
/// claim.
class service_plan {
 protected:
  service_plan(const facts& view, std::span<const service> options, services_state& state)
      : view_{view}, options_{options}, state_{state}, now_{view.now()} {}

  /// Lists the services' claims, which each review makes afresh.
  void begin();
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

  void review_by(instant time) {
    if (time > now_) review_at_ = std::min(review_at_, time);
  }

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
  [[nodiscard]] int claimed(std::size_t which) const;

  /// Proposes to launch a replica on the chosen GPUs, or else to clear them for it.
  bool take(proposals& change, std::size_t which, const replica_picker::choice& found,
            bool launch) const;

  /// Lists each further replica that a forecast calls for. The soonest choose first, whatever their
  /// service, since they have the fewest GPUs to choose from.
  void foresee_all();

  const facts& view_;
  std::span<const service> options_;
  services_state& state_;
  instant now_;
  instant review_at_ = never;
  /// How long before a booking a replica must begin to move, for its successor to be warm in time.
  duration lead_{};
  int widest_in_the_way_ = 0;

 private:
  void foresee(std::size_t which);

  [[nodiscard]] bool has_surplus(std::size_t which) const {
    const service_state& own = state_.services[which];
    return own.moving == run_handle::none && count(which) > own.needed;
  }

  /// With a learnt forecast demand may come back at any time, and beyond the swap cap only the
  /// same GPUs would do.
  [[nodiscard]] int recently_held(std::size_t which) const {
    const service& options = options_[which];
    if (!options.max_swaps || options.forecast != forecast::history) return 0;
    int most = 0;
    state_.services[which].held.each_recent(
        now_, [&](const block& gpus) { most = std::max(most, gpus.count()); });
    return (most - *options.max_swaps) / options.gpus_per_replica;
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void service_plan::begin() {
  state_.wanting = false;
  state_.picker.reset(view_.cluster());
  for (std::size_t which = 0; which < options_.size(); ++which) {
    lead_ = std::max(lead_, options_[which].warmup + notice() + record(which).protection.grace);
  }
  for (const booking_record& booking : view_.bookings()) {
    review_by(booking.from - lead_);
    state_.picker.mark_booked(view_.cluster(), booking, lead_);
  }
  state_.picker.mark_in_the_way(view_.cluster(), state_.clearing.gpus);
  note_widest_in_the_way();
  state_.old_claims.clear();
  for (const claim_kind kind : {claim_kind::forecast, claim_kind::replica}) {
    for (const claim_handle claim : view_.claims(kind)) {
      state_.old_claims.push_back(claim);
      state_.picker.mark_earmarked(view_.cluster(), view_[claim]);
      keep_if_counted_on(view_[claim].job, view_[claim].gpus);
    }
  }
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
  review_by(own.lately.falls_at(delay));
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
  return static_cast<int>(std::ranges::count_if(replicas, [&](run_handle run) {
    return warm_time(which, view_[run]) <= time && is_sound(view_[run]);
  }));
}

ALLOT_COMMON int service_plan::serving_within(std::size_t which, duration ahead) {
  const service_needs need = needs(which);
  int most = 0;
  instant time = now_;
  for (; time <= now_ + ahead; time = need.next_change(time)) {
    most = std::max(most, need.serving(time));
  }
  review_by(need.next_change(now_));
  if (time != never) review_by(time - ahead);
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
  review_by(own.held.eases_at(now_));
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
  for (const run_handle handle : state_.services[which].replicas) {
    const run_record& run = view_[handle];
    const bool better = first == nullptr || rank(run) < rank(*first);
    if (is_sound(run) == sound && better && may_change(which, {}, handle)) first = &run;
  }
  return first;
}

ALLOT_COMMON void service_plan::survey(std::size_t which, bool for_minimum) {
  state_.picker.survey(view_, [&](const run_record& run) {
    if (!run.is_replica()) return false;
    const std::size_t other = service_number(run.id.job);
    return other != which && count(other) > minimum(other) &&
           (for_minimum || options_[other].priority < options_[which].priority ||
            has_surplus(other)) &&
           may_change(other, {}, run.handle);
  });
}

ALLOT_COMMON int service_plan::claimed(std::size_t which) const {
  return static_cast<int>(std::ranges::count_if(
      view_.claims(claim_kind::replica),
      [&](claim_handle claim) { return view_[claim].job == state_.services[which].record; }));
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

ALLOT_COMMON void service_plan::foresee_all() {
  state_.foreseen.clear();
  for (const std::size_t which : state_.by_priority) foresee(which);
  if (state_.foreseen.empty()) return;
  state_.picker.survey(view_, [](const run_record& /*run*/) { return false; });
}

ALLOT_COMMON void service_plan::foresee(std::size_t which) {
  const service& options = options_[which];
  if (state_.services[which].fluid) return;
  // A reservation can begin one span from now and last another. Past a week, patterns repeat.
  const duration margin = std::chrono::hours{1};
  const duration ahead = std::min<duration>(2 * state_.longest_span, std::chrono::hours{8 * 24});
  const service_needs need = needs(which);
  int have = count(which) + claimed(which);
  if (state_.services[which].moving != run_handle::none && have > state_.services[which].needed)
    --have;
  for (const run_handle replica : state_.services[which].replicas) {
    instant moves = never;
    for (const booking_record& next : view_.bookings()) {
      if (view_[replica].gpus.overlaps(next.gpus)) moves = std::min(moves, next.from - lead_);
    }
    if (moves == never || !is_sound(view_[replica])) continue;
    if (moves > now_ + ahead + margin) {
      review_by(moves - ahead);
    } else {
      state_.foreseen.insert_sorted({moves, which}, std::less{});
    }
  }
  const int most = view_.healthy_gpus() / options.gpus_per_replica;
  const int recent = recently_held(which);
  instant time = now_;
  for (; time <= now_ + ahead + margin + options.warmup; time = need.next_change(time)) {
    for (const int wanted = std::min(std::max(need.possible(time), recent), most); have < wanted;
         ++have) {
      state_.foreseen.insert_sorted({std::max(now_, time - options.warmup), which}, std::less{});
    }
  }
  if (time != never) review_by(std::max(now_ + margin, time - ahead - options.warmup));
}
#endif

}  // namespace allot::detail
