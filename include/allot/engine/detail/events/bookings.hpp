#pragma once

#include <allot/core/booking.hpp>
#include <allot/engine/detail/events/lifecycle.hpp>
#include <allot/engine/roles.hpp>

/// Making and cancelling bookings. `lifecycle.hpp` begins and ends them.
namespace allot::detail {

/// Whether a booking makes sense on this cluster, under any policies.
status check_booking(const engine_state& state, instant now, const booking& wanted);

/// The booking's times and GPUs, if it began at `at`. An account that is new counts as the root.
[[nodiscard]] booking_record record_of(const engine_state& state, const booking& wanted,
                                       instant at);

/// Whether a job's claim on some of the booking's GPUs could no longer be kept.
[[nodiscard]] bool would_break(const engine_state& state, const booking_record& booking,
                               const claim_record& claim);

/// The first time, from `wanted.at` on, at which the booking would break no promise.
struct opening {
  instant at{};
  /// What is in the way of an earlier time.
  std::string because{};
};
[[nodiscard]] opening first_opening(const engine_state& state, instant now, const booking& wanted);

status book(auto& engine, instant now, const booking& wanted) {
  if (status checked = check_booking(engine, now, wanted); !checked) return checked;
  if (const opening first = first_opening(engine, now, wanted);
      !wanted.external && first.at > wanted.at) {
    return about_booking(
        error_code::refused, wanted.id,
        join({" cannot begin then, since ", first.because, "; the earliest time that works is ",
              to_string(first.at), ", which is ", to_string(first.at - wanted.at), " later"}));
  }
  status answer;
  engine.template any<role::booking_admission>([&](const auto& policy) {
    return !wanted.external && !(answer = policy.admit_booking(engine.view(), wanted));
  });
  if (!answer) return answer;

  detail::advance(engine, now);
  booking_record made = record_of(engine, wanted, wanted.at);
  made.charged_from = std::max(made.from, engine.now());
  if (!wanted.account.empty()) made.account = engine.open_account(wanted.account);
  const auto is_in_the_way = [&](const claim_record& claim) {
    return would_break(engine, made, claim);
  };
  for (claim_handle claim{};
       (claim = engine.held.find_claim(made.gpus, is_in_the_way)) != claim_handle::none;) {
    detail::drop_claim(engine, claim, true);
  }
  engine.notify(event::booked{engine.add(made)});
  detail::fire_timers(engine, engine.now());
  engine.time.note_change();
  return {};
}

status cancel_booking(auto& engine, instant now, booking_id id) {
  if (!in_range(now)) return bad_time();
  if (const booking_record* found = engine.bookings.find(id);
      found == nullptr || found->until <= now) {
    return about_booking(error_code::unknown, id, " was never made, or has ended");
  }
  detail::advance(engine, now);
  detail::end_booking(engine, *engine.bookings.find(id));
  engine.time.note_change();
  return {};
}

#ifdef ALLOT_DEFINITIONS

ALLOT_RARE status check_booking(const engine_state& state, instant now, const booking& wanted) {
  if (!in_range(now) || !in_range(wanted.at)) return bad_time();
  now = std::max(now, state.now());
  const auto invalid = [&](std::initializer_list<std::string_view> what) {
    return about_booking(error_code::invalid, wanted.id, join(what));
  };
  if (const booking_record* known = state.bookings.find(wanted.id); known && known->until > now)
    return about_booking(error_code::duplicate, wanted.id, " is already here");
  const duration longest =
      wanted.account.empty() ? max_time : std::min(max_time, longest_promise(state.cluster()));
  if (wanted.length <= duration::zero() || wanted.length > longest)
    return invalid({" needs a length above 0s and at most ", to_string(longest)});
  if (wanted.external && wanted.at + wanted.length <= now)
    return about_booking(error_code::stale, wanted.id, " is over already");
  if (wanted.nodes.empty()) return invalid({" names no nodes"});
  for (const node_id node : wanted.nodes) {
    if (!state.cluster().has(node)) return unknown_node(node, state.cluster());
  }
  return wanted.account.empty() ? status{} : account_tree::check(wanted.account);
}

ALLOT_RARE booking_record record_of(const engine_state& state, const booking& wanted, instant at) {
  booking_record made{.id = wanted.id, .from = at, .until = at + wanted.length};
  if (!wanted.account.empty())
    made.account = state.accounts.find(wanted.account).value_or(account_id::root);
  for (const node_id node : wanted.nodes)
    made.gpus.add({node, state.cluster().layout_of(node).gpus});
  return made;
}

/// When the owner of a claim is sure to be gone, if it starts as late as it was promised.
inline instant needed_until(const engine_state& state, const claim_record& claim) {
  const job_record& job = state.jobs[claim.job];
  const instant starts = std::max(claim.promised_by, state.now());
  return std::max(claim.until, starts + std::max(job.span(claim.funded), job.caution()));
}

ALLOT_RARE bool would_break(const engine_state& state, const booking_record& booking,
                            const claim_record& claim) {
  const job_record& job = state.jobs[claim.job];
  return !job.is_service() && booking.from < needed_until(state, claim) &&
         claim.from < reopens(booking, job, state.accounts);
}

ALLOT_RARE opening first_opening(const engine_state& state, instant now, const booking& wanted) {
  now = std::max(now, state.now());
  opening first{wanted.at};
  const auto not_before = [&](instant time, std::initializer_list<std::string_view> because) {
    if (time > first.at) first = {time, join(because)};
  };
  not_before(now, {"that has passed"});
  const block gpus = record_of(state, wanted, wanted.at).gpus;
  state.held.each_holder(gpus, [&](const run_record& run) {
    if (run.state == run_state::late) return;
    const bool needs_notice =
        run.deadline == never && (run.is_replica() || run.safe_until != never);
    const instant clears =
        std::max(run.is_replica() && needs_notice ? now : state.clears_at(run),
                 needs_notice ? std::max(now, run.started + duration{1}) + run.grace : now);
    if (run.is_replica()) return not_before(clears, {"a replica needs its grace"});
    not_before(clears, {"job ", std::to_string(run.id.job), " cannot have left"});
  });
  for (instant tried = instant::min(); std::exchange(tried, first.at) != first.at;) {
    state.held.find_claim(gpus, [&](const claim_record& claim) {
      if (would_break(state, record_of(state, wanted, first.at), claim))
        not_before(needed_until(state, claim),
                   {"GPUs there are promised to job ", std::to_string(state.jobs[claim.job].id)});
      return false;
    });
    for (const booking_record& other : state.bookings.all()) {
      if (other.from < first.at + wanted.length && gpus.overlaps(other.gpus))
        not_before(other.until, {"booking ", std::to_string(other.id), " has some of its nodes"});
    }
  }
  return first;
}

#endif

}  // namespace allot::detail
