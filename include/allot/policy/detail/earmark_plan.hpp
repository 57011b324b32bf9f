#pragma once

#include <allot/policy/detail/service_plan.hpp>

namespace allot::detail {

/// The part of a review that works out which GPUs forecasts must claim ahead.
class earmark_plan : public service_plan {
 protected:
  earmark_plan(const facts& view, std::span<const service> options, services_state& state)
      : service_plan{view, options, state} {}

  /// Lists each further replica that the service's forecast calls for and that has no claim, and
  /// the claims that it no longer calls for.
  void foresee(std::size_t which);

 private:
  /// Lists when each further replica must launch, the soonest first.
  void list_launch_times(std::size_t which);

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
ALLOT_COMMON void earmark_plan::foresee(std::size_t which) {
  list_launch_times(which);
  buffer<claim_handle>& standing = state_.services[which].earmarks;
  // The soonest need has the highest GPU, so that jobs have whole nodes for as long as can be.
  std::sort(standing.begin(), standing.end(), [&](claim_handle left, claim_handle right) {
    return first_gpu(view_[left].gpus) > first_gpu(view_[right].gpus);
  });
  const buffer<instant>& times = state_.times;
  for (std::size_t at = 0; at < std::max(standing.size(), times.size()); ++at) {
    const claim_record* claim = at < standing.size() ? &view_[standing[at]] : nullptr;
    if (claim != nullptr && at < times.size() && std::max(now_, claim->from) == times[at] &&
        may_stand(*claim))
      continue;
    if (claim != nullptr) state_.old_claims.push_back(claim->handle);
    if (at < times.size()) state_.foreseen.push_back({times[at], which});
  }
}

ALLOT_COMMON void earmark_plan::list_launch_times(std::size_t which) {
  state_.times.clear();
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
    if (view_.bookings().empty()) break;
    instant moves = never;
    for (const booking_record& next : view_.bookings()) {
      if (view_[replica].gpus.overlaps(next.gpus)) moves = std::min(moves, next.from - lead_);
    }
    if (moves == never || !is_sound(view_[replica])) continue;
    if (moves > now_ + ahead + margin) {
      review_by(which, moves - ahead);
    } else {
      state_.times.push_back(moves);
    }
  }
  const int most = view_.healthy_gpus() / options.gpus_per_replica;
  const int recent = recently_held(which);
  const instant until = now_ + ahead + margin + options.warmup;
  instant time = now_;
  for (; time <= until; time = need.next_rise(time, until, have)) {
    for (const int wanted = std::min(std::max(need.possible(time), recent), most); have < wanted;
         ++have)
      state_.times.push_back(std::max(now_, time - options.warmup));
  }
  std::sort(state_.times.begin(), state_.times.end());
  if (time != never) review_by(which, std::max(now_ + margin, time - ahead - options.warmup));
}
#endif

}  // namespace allot::detail
