#pragma once

#include <allot/engine/detail/compose/role_checks.hpp>
#include <allot/engine/detail/events/lifecycle.hpp>

/// What a snapshot needs when it is loaded under other policies than it was taken with.
namespace allot::detail {

template <class Policy, class Event>
void tell_one(auto& engine, const Event& what) {
  if constexpr (plays<Policy, observes<Event>>) {
    auto& own = engine.template get<Policy>();
    own.policy.observe(what, own.state, engine.view());
  }
}

/// Tells a new policy what it would have heard, had the host adopted all that is here.
template <class Policy>
void catch_up(auto& engine) {
  const auto view = engine.view();
  const auto tell = [&](const auto& what) { detail::tell_one<Policy>(engine, what); };
  for (std::size_t at = 1; at < engine.accounts.size(); ++at)
    tell(event::account_added{static_cast<account_id>(at)});
  view.each_job([&](const job_record& job) { tell(event::submitted{job}); });
  // Runs come before the bookings that have begun around them, so those are hidden meanwhile.
  booking_table bookings = std::exchange(engine.bookings, {});
  view.each_run([&](const run_record& run) {
    const job_record& job = view[run.job];
    if (run.is_funded())
      tell(event::used{run.account, run.funded_at, view.now(), static_cast<double>(run.rate)});
    tell(event::started{job, run});
    if (run.is_funded()) tell(event::funded{job, run});
    if (run.deadline != never) tell(event::noticed{job, run});
  });
  engine.bookings = std::move(bookings);
  for (const booking_record& booking : view.bookings()) {
    tell(event::booked{booking});
    if (booking.begun) tell(event::booking_began{booking});
  }
  for (const claim_kind kind : {claim_kind::reservation, claim_kind::hand_over,
                                claim_kind::forecast, claim_kind::replica}) {
    for (const claim_handle claim : view.claims(kind))
      tell(event::claimed{view[view[claim].job], view[claim]});
  }
}

/// The policy that tended a claim or a service may be gone. So claims are broken, for those that
/// remain to make again, and the replicas of services that no policy has added get notice.
void let_go_of_orphans(auto& engine) {
  for (const claim_kind kind :
       {claim_kind::reservation, claim_kind::forecast, claim_kind::replica}) {
    while (!engine.held.of(kind).empty())
      detail::drop_claim(engine, engine.held.of(kind).front(), true);
  }
  engine.view().each_run([&](const run_record& run) {
    if (run.is_replica() && engine.jobs[run.job].cancelled) engine.evict(run, cause::service);
  });
}

}  // namespace allot::detail
