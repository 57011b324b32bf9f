#pragma once

#include <allot/engine/detail/events/intake.hpp>
#include <tuple>

/// Changes to a job that waits. Each is checked whole before anything is touched.
namespace allot::detail {

/// Whether there is such a job, and it is not cancelled and runs or waits as is wanted.
status check_changeable(const engine_state& state, instant now, job_id id, bool running);

/// What a job would take from others if it started: its GPUs times the protection that it asks for.
[[nodiscard]] inline double weight_of(const job_record& job) {
  const duration asked =
      job.protection.minimum == forever ? job.expected : job.protection.minimum - job.extension;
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
  // Protection and filters may depend on the host's fields too.
  auto fields = std::exchange(engine.data(job), request.data);
  wanted.protection = detail::asked_protection(engine, wanted);
  const auto is_allowed = [&](const slice& part) {
    return engine.view().allows(wanted, part.node);
  };
  bool keeps_claim =
      job.has_claim() && claims_alike(job, wanted) && request.user == engine.jobs.user(job);
  engine.errors.guard([&] {
    keeps_claim = keeps_claim && std::ranges::all_of(engine.held[job.claim].gpus, is_allowed);
  });
  std::swap(engine.data(job), fields);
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
  // Otherwise a held job would be a place in the queue, kept for whatever it is amended to.
  if (!held) job.since += engine.now() - std::max(job.held_at, job.since);
  job.held_at = engine.now();
  engine.reorder(job);
  engine.notify(event::hold_changed{job});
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

#endif

}  // namespace allot::detail
