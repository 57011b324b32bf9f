#pragma once

#include <allot/engine/detail/events/intake.hpp>
#include <allot/engine/detail/explain/summary.hpp>
#include <tuple>

/// Changes to a job that has been admitted. Each is checked whole before anything is touched.
namespace allot::detail {

/// Whether there is such a job, and it is not cancelled and runs or waits as is wanted.
status check_changeable(const engine_state& state, instant now, job_id id, bool running);

/// What a job would take from others if it started: its GPUs times the protection that it asks for.
[[nodiscard]] inline double weight_of(const job_record& job) {
  const duration asked =
      job.protection.minimum == forever ? job.min_runtime : job.protection.minimum - job.extension;
  return job.size.gpus * to_hours(asked);
}

/// Whether a claim that was made, and charged, for `before` is right for `after` too.
[[nodiscard]] bool claims_alike(const job_record& before, const job_record& after);

/// The protection of these terms, without what interruptions have earned the job.
[[nodiscard]] protection asked_protection(auto& engine, job_record job) {
  job.attempts = 0;
  job.worked = {};
  return engine.protection_for(job);
}

status amend(auto& engine, instant now, const auto& request) {
  if (status found = check_changeable(engine, now, request.id, false); !found) return found;
  if (status checked = detail::check_request(request); !checked) return checked;
  if (status known = detail::apply_for(engine, request); !known) return known;
  if (status admitted = detail::admit(engine); !admitted) return admitted;
  detail::advance(engine, now);

  job_record& job = engine.jobs[engine.jobs.find(request.id)->handle];
  const account_id account = engine.open_account(engine.work.form.account);
  job_record wanted = job;
  wanted.account = account;
  take_terms(wanted, engine.work.form);
  // Protection may depend on the host's fields too.
  auto fields = std::exchange(engine.data(job), request.data);
  wanted.protection = detail::asked_protection(engine, wanted);
  std::swap(engine.data(job), fields);
  const bool keeps_claim = job.has_claim() && claims_alike(job, wanted);
  if (job.has_claim() && !keeps_claim) detail::drop_claim(engine, job.claim, false);
  engine.queue.remove(job.handle);
  engine.notify(event::ended{job});

  const job_record before = job;
  engine.jobs.set_terms(job, account, request.user, engine.work.form);
  engine.data(job) = std::move(fields);
  if (!keeps_claim) {
    job.protection = wanted.protection;
    job.extension = {};
    if (job.worked > duration::zero()) detail::renew_terms(engine, job);
  }
  job.outlived |= detail::is_discredited(engine, job);
  if (account != before.account || weight_of(job) > weight_of(before))
    engine.jobs.restart_wait(job, engine.now());
  engine.reorder(job);
  engine.notify(event::submitted{job});
  engine.time.note_change();
  return {};
}

status set_held(auto& engine, instant now, job_id id, bool held) {
  if (status found = check_changeable(engine, now, id, false); !found) return found;
  job_record& job = engine.jobs[engine.jobs.find(id)->handle];
  if (job.held == held)
    return about_job(error_code::duplicate, id, held ? " is already held" : " is not held");
  detail::advance(engine, now);
  if (job.has_claim()) detail::drop_claim(engine, job.claim, false);
  job.held = held;
  engine.reorder(job);
  engine.notify(event::hold_changed{job});
  engine.time.note_change();
  return {};
}

/// Fills in the workspace's form as if the job had asked for these terms from the start.
status fill_form(engine_state& state, const job_record& job, const extension& asked);

/// Whether the run can be protected on the terms of `longer` without breaking any promise.
status check_longer_run(const engine_state& state, const job_record& longer,
                        const extension& asked);

status refused_by_gate(const engine_state& state, job_id id, const refusal& refused);

/// The booking that holds all of the run's GPUs for its account now, or null.
[[nodiscard]] const booking_record* booking_around(const engine_state& state,
                                                   const run_record& run);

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
  if (status admitted = engine.admits(form); !admitted) return admitted;

  longer.min_runtime = form.min_runtime;
  longer.limit = form.limit;
  longer.expected = form.estimate.value_or(form.min_runtime);
  longer.has_estimate = form.estimate.has_value();
  longer.extension = {};
  longer.protection.minimum = detail::asked_protection(engine, longer).minimum;
  if (status kept = check_longer_run(engine, longer, asked); !kept) return kept;

  std::optional<booking_table::visit> inside;
  if (const booking_record* own = booking_around(engine, engine.held[longer.run]))
    inside.emplace(engine.bookings, *own, true);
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

ALLOT_RARE status check_changeable(const engine_state& state, instant now, job_id id,
                                   bool running) {
  if (!in_range(now)) return bad_time();
  const job_record* job = id < first_service_id ? state.jobs.find(id) : nullptr;
  if (job == nullptr) return unknown_job(id);
  if (job->cancelled) return about_job(error_code::refused, id, " is cancelled");
  if (job->is_running() == running) return {};
  return about_job(error_code::refused, id,
                   running ? " is not running; a waiting job is amended"
                           : " is running, so it can only be extended");
}

ALLOT_RARE bool claims_alike(const job_record& before, const job_record& after) {
  const auto terms = [](const job_record& job) {
    return std::tie(job.account, job.size, job.per_gpu, job.min_runtime, job.resumable,
                    job.expected, job.limit.length, job.limit.effect, job.limit.plain,
                    job.limit.cost, job.protection.grace);
  };
  return terms(before) == terms(after) &&
         after.protection.minimum + before.extension == before.protection.minimum;
}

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

ALLOT_RARE const booking_record* booking_around(const engine_state& state, const run_record& run) {
  for (const booking_record& booking : state.bookings.all()) {
    const auto is_booked = [&](const slice& part) { return booking.gpus.on(part.node) != 0; };
    if (is_open_to(booking, run.account, state.accounts) &&
        std::ranges::all_of(run.gpus, is_booked))
      return &booking;
  }
  return nullptr;
}

#endif

}  // namespace allot::detail
