#pragma once

#include <allot/engine/detail/events/changes.hpp>
#include <allot/engine/detail/explain/summary.hpp>

/// Longer protection for a job that runs.
namespace allot::detail {

/// Fills in the workspace's form as if the job had asked for these terms from the start.
status fill_form(engine_state& state, const job_record& job, const extension& asked);

/// Whether the run can be protected on the terms of `longer` without breaking any promise.
status check_longer_run(const engine_state& state, const job_record& longer,
                        const extension& asked);

status refused_by_gate(const engine_state& state, job_id id, const refusal& refused);

/// Works out the job's terms after an extension, in `longer`, and says whether it can have them.
status judge_extension(auto& engine, job_record& longer, const extension& asked) {
  if (status filled = detail::fill_form(engine, longer, asked); !filled) return filled;
  engine.set_applicant(engine.data(longer));
  application& form = engine.work.form;
  engine.template each<role::terms>(
      [&](const auto& policy) { policy.complete(engine.view(), form); });
  judge_limit(form, engine.cluster());
  // A limit that did not protect the job is tried again only if the extension names it.
  if (!asked.time_limit && !longer.limit.protects()) form.limit.effect = longer.limit.effect;
  if (form.limit.protects()) form.min_runtime = form.limit.length;
  if (status admitted = engine.admits(form); !admitted) {
    if (asked.min_runtime || !longer.limit.protects() || form.limit.length <= form.limit.longest)
      return admitted;
    return about_job(
        error_code::refused, longer.id,
        " cannot be protected beyond the max_time_limit of " + to_string(form.limit.longest));
  }

  const job_record before = longer;
  longer.limit = form.limit;
  longer.expected = form.estimate.value_or(form.min_runtime);
  longer.has_estimate = form.estimate.has_value();
  // A limit that protects nothing is only a fact to record.
  if (!asked.min_runtime && form.limit.length > before.limit.length &&
      longer.span() == before.span() && (before.resumable || before.protection.minimum == forever))
    return {};

  longer.min_runtime = form.min_runtime;
  longer.extension = {};
  longer.protection.minimum = detail::asked_protection(engine, longer).minimum;
  if (status kept = check_longer_run(engine, longer, asked); !kept) return kept;

  std::optional<booking_table::visit> inside;
  const run_record& run = engine.held[longer.run];
  for (const booking_record& booking : engine.bookings.all()) {
    if (surrounds(booking, run, engine.accounts) &&
        run.funded_at + longer.span() <= overhang_ends(booking, longer))
      inside.emplace(engine.bookings, booking, true);
  }
  const std::optional<refusal> refused = engine.view().refusal_for(longer);
  return refused ? refused_by_gate(engine, longer.id, *refused) : status{};
}

template <class Engine>
status extend(Engine& engine, instant now, job_id id, const extension& asked) {
  if (status found = check_changeable(engine, now, id, true); !found) return found;
  // The answer depends on the time, and a refusal must not move that.
  std::optional<Engine> later;
  if (now > engine.now()) detail::advance(later.emplace(engine), now);
  Engine& judge = later ? *later : engine;
  job_record longer = *judge.jobs.find(id);
  if (status granted = detail::judge_extension(judge, longer, asked); !granted) return granted;

  detail::advance(engine, now);
  job_record& job = engine.jobs[longer.handle];
  const run_record& run = engine.held[job.run];
  const job_record job_before = std::exchange(job, longer);
  if (job.span() == job_before.span()) return {};
  const run_record run_before = run;
  engine.held.update(run,
                     [&](run_record& safer) { engine.set_terms(safer, true, safer.funded_at); });
  engine.timers.set(run);
  engine.notify(event::extended{job, run, job_before, run_before});
  engine.rank_path(job.account);
  engine.time.note_change();
  return {};
}

#ifdef ALLOT_DEFINITIONS

ALLOT_RARE status fill_form(engine_state& state, const job_record& job, const extension& asked) {
  if (!in_range(asked.min_runtime.value_or(duration{})) ||
      !in_range(asked.time_limit.value_or(duration{}))) {
    return {error_code::invalid, "min_runtime and time_limit must be from 0 to 2^48 ms"};
  }
  const run_record& run = state.held[job.run];
  if (run.deadline != never) return about_job(error_code::refused, job.id, " has notice already");
  if (!run.is_funded()) {
    return about_job(error_code::refused, job.id,
                     " runs unfunded, so it has no protection to extend");
  }
  fill_form(state, job, asked.min_runtime.value_or(job.min_runtime));
  application& form = state.work.form;
  form.states_min_runtime = true;
  form.max_time_limit.reset();
  form.limit = {.length = asked.time_limit.value_or(job.limit.length)};
  // An estimate that came from the limit, or that there was none of, follows the limit.
  if (form.limit.length > duration::zero() &&
      form.estimate.value_or(job.limit.length) == job.limit.length)
    form.estimate = form.limit.length;
  return {};
}

ALLOT_RARE status check_longer_run(const engine_state& state, const job_record& longer,
                                   const extension& asked) {
  const job_record& job = state.jobs[longer.handle];
  const run_record& run = state.held[job.run];
  const auto refuse = [&](std::initializer_list<std::string_view> why) {
    return about_job(error_code::refused, job.id, join(why));
  };
  if (asked.time_limit && longer.limit.effect == limit_effect::too_long) {
    return refuse(
        {" would have a time limit above max_time_limit, ", to_string(longer.limit.longest)});
  }
  if (longer.min_runtime < asked.min_runtime.value_or(duration{})) {
    return refuse({" can have a minimum runtime of only ", to_string(longer.min_runtime),
                   longer.limit.protects() ? ", which is its time limit" : ""});
  }
  const instant until = run.funded_at + longer.span();
  if (longer.span() <= job.span() || run.funded_at + longer.protection.minimum <= state.now()) {
    return refuse({" would gain no protection: the new terms count from when it was funded, ",
                   to_string(state.now() - run.funded_at), " ago"});
  }
  for (const slice& part : run.gpus) {
    if ((part.gpus & ~state.nodes()[part.node].healthy) != 0)
      return refuse({" is on node ", std::to_string(part.node), ", which is drained or failed"});
  }
  const claim_handle claim =
      state.held.find_claim(run.gpus, [&](const claim_record& next) { return next.from < until; });
  if (claim != claim_handle::none) {
    const job_record& owner = state.jobs[state.held[claim].job];
    return refuse({" is on GPUs that are promised to ",
                   owner.is_service() ? "a service" : join({"job ", std::to_string(owner.id)}),
                   " in ", to_string(std::max(state.held[claim].from - state.now(), duration{}))});
  }
  for (const booking_record& booking : state.bookings.all()) {
    const bool own =
        is_open_to(booking, job.account, state.accounts) && run.started >= booking.from;
    if (own || booking.from >= until || !run.gpus.overlaps(booking.gpus)) continue;
    return refuse({" is on nodes that booking ", std::to_string(booking.id), " needs in ",
                   to_string(std::max(booking.from - state.now(), duration{}))});
  }
  return {};
}

ALLOT_RARE status refused_by_gate(const engine_state& state, job_id id, const refusal& refused) {
  refusal once = refused;
  once.retry_at = never;
  return about_job(
      error_code::refused, id,
      join({" cannot be extended: ", refusal_text(once, state.accounts, state.now())}));
}

#endif

}  // namespace allot::detail
