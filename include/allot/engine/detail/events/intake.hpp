#pragma once

#include <allot/engine/detail/events/lifecycle.hpp>
#include <allot/engine/roles.hpp>

/// Checks a request, and turns it into a queued job.
namespace allot::detail {

/// Fills in the workspace's form from a request, and lets the policies complete it.
status apply_for(auto& engine, const auto& request) {
  status known = detail::fill_form(engine, request);
  engine.set_applicant(request.data);
  engine.template each<role::terms>(
      [&](const auto& policy) { policy.complete(engine.view(), engine.work.form); });
  detail::judge_limit(engine.work.form, engine.cluster());
  return known;
}

/// Admits the form with its limit as its minimum runtime if it can, and else as if it had none.
status admit(auto& engine) {
  application& form = engine.work.form;
  if (!could_place(engine.view(), engine.nodes().all(), form, engine.work.found,
                   engine.work.served)) {
    const bool has_gpus = engine.place(engine.nodes().all(), form.size, engine.work.found);
    return has_gpus ? never_fits(form.size, form.per_gpu) : never_fits(form.size, engine.cluster());
  }
  if (form.limit.protects()) {
    const duration without = std::exchange(form.min_runtime, form.limit.length);
    if (engine.admits(form)) return {};
    form.min_runtime = without;
    form.limit.effect = limit_effect::refused;
  }
  return engine.admits(form);
}

/// Queues the job whose form is in the workspace.
job_record& enrol(auto& engine, const auto& request, const job_past& past) {
  const account_id account = engine.open_account(engine.work.form.account);
  job_record& job = engine.jobs.add(request.id, account, request.user, engine.work.form,
                                    std::min(past.since, engine.now()));
  engine.data(job) = request.data;
  job.protection = engine.protection_for(job);
  job.worked = past.worked;
  job.held = past.held && !past.run;
  job.held_at = job.held ? engine.now() : instant{};
  job.attempts = past.attempts - (past.run && past.attempts > 0 ? 1 : 0);
  if (job.worked > duration::zero()) detail::renew_terms(engine, job);
  job.attempts = past.attempts;
  job.outlived |= detail::is_discredited(engine, job);
  engine.set_key(job);
  engine.requeue(job);
  engine.notify(event::submitted{job});
  engine.time.note_change();
  return job;
}

status submit(auto& engine, instant now, const auto& request, const job_past& past) {
  if (!in_range(now)) return bad_time();
  if (status checked = detail::check_request(request); !checked) return checked;
  if (engine.jobs.find(request.id) != nullptr) return already_here(request.id);
  if (status known = detail::apply_for(engine, request); !known) return known;
  if (status admitted = detail::admit(engine); !admitted) return admitted;
  detail::advance(engine, now);
  detail::enrol(engine, request, past);
  return {};
}

}  // namespace allot::detail
