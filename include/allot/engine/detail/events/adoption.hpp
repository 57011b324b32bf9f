#pragma once

#include <allot/engine/detail/events/check_found.hpp>
#include <allot/engine/detail/events/intake.hpp>

/// Takes the host's word for what has happened: running work, true placements and past use.
namespace allot::detail {

/// Claims that the run cannot clear for in time are broken.
void move_in(auto& engine, const run_record& run) {
  detail::break_claims_on(engine, run.gpus,
                          std::max(engine.clears_at(run), engine.now() + duration{1}));
  for (const slice& part : run.gpus) {
    if (run.per_gpu.any()) detail::break_claims_beyond(engine, part.node);
  }
  engine.touch(run.gpus);
  engine.evict_if_failed(run);
  engine.requeue(engine.jobs[run.job]);
  engine.time.note_change();
}

void adopt_run(auto& engine, const job_record& job, std::uint32_t attempt, const found_run& found) {
  if (job.has_claim()) detail::drop_claim(engine, job.claim, false);
  if (std::exchange(engine.jobs[job.handle].held, false)) engine.notify(event::hold_changed{job});
  const instant now = engine.now();
  const bool funded = job.is_funded() && found.funded;
  run_record made = engine.next_run(job, found.gpus, funded);
  made.id.attempt = attempt;
  made.started = std::min(found.started, now);
  engine.set_terms(made, funded,
                   funded ? std::clamp(*found.funded, made.started, now) : made.started);
  const run_record& run = engine.start(std::move(made), found.gpus);
  engine.jobs[job.handle].outlived |= funded && run.state != run_state::safe;
  if (funded)
    engine.notify(event::used{job.account, run.funded_at, now, static_cast<double>(run.rate)});
  detail::announce_grant(engine, run, true);
  if (found.deadline) {
    const run_state was = run.state;
    engine.held.update(run, [&](run_record& noticed) {
      noticed.state = run_state::leaving;
      noticed.deadline = *found.deadline;
    });
    detail::announce_notice(
        engine, run, was, {found.why, std::clamp(run.deadline - run.grace, run.started, now), {}});
  }
  detail::move_in(engine, run);
}

status adopt(auto& engine, instant now, const auto& request, const job_past& past) {
  if (!in_range(now) || !in_range(past.since) || !in_range(past.worked)) return bad_time();
  if (!past.run) return detail::submit(engine, now, request, past);
  if (status checked = detail::check_request(request); !checked) return checked;
  const job_record* known = engine.jobs.find(request.id);
  if (known && known->is_running()) return already_here(request.id);
  const int width = known ? known->size.gpus : request.gpus;
  if (status checked = detail::check_found(engine, request.id, width, *past.run); !checked)
    return checked;
  if (!known) {
    // It runs, whatever the rules would say of it now. Only the ledger's range is kept.
    application& form = engine.work.form;
    static_cast<void>(detail::apply_for(engine, request));
    // A cap that has no room for the limit takes its protection away. Being turned down altogether
    // does not, since that says nothing about the limit.
    if (form.limit.protects() && !detail::admit(engine)) {
      form.limit.effect = limit_effect::protects;
      form.min_runtime = form.limit.length;
    }
    form.min_runtime = std::min(form.min_runtime, longest_promise(engine.cluster()));
  }
  detail::advance(engine, now);
  const job_record& job = known ? *known : detail::enrol(engine, request, past);
  detail::adopt_run(engine, job, std::max(past.attempts, known ? job.attempts + 1 : 1), *past.run);
  return {};
}

status adopt_replica(auto& engine, instant now, run_id replica, const found_run& found) {
  if (!in_range(now)) return bad_time();
  const job_record* service = engine.jobs.find(replica.job);
  if (service == nullptr || !service->is_service()) {
    return {error_code::unknown, "the replica belongs to no service of this scheduler"};
  }
  if (engine.find_run(replica)) return {error_code::duplicate, "the replica is already here"};
  if (status checked = detail::check_found(engine, service->id, service->size.gpus, found);
      !checked)
    return checked;
  detail::advance(engine, now);
  detail::adopt_run(engine, *service, replica.attempt, found);
  return {};
}

status relocate(auto& engine, instant now, std::span<const placement> runs) {
  if (!in_range(now)) return bad_time();
  if (status checked = detail::check_placements(engine, runs); !checked) return checked;
  detail::advance(engine, now);
  std::vector<run_record> before;
  for (const placement& next : runs) {
    const run_record& run = *engine.find_run(next.run);
    if (run.gpus == next.gpus) continue;
    engine.held.detach(before.emplace_back(run));
    engine.touch(run.gpus);
    engine.held.move(run, next.gpus);
  }
  for (const run_record& was : before) engine.held.attach(engine.held[was.handle]);
  for (const run_record& was : before) {
    const run_record& run = engine.held[was.handle];
    engine.notify(event::moved{engine.jobs[run.job], run, was});
    if (run.is_funded() && run.rate != was.rate) {
      engine.notify(event::used{run.account, run.funded_at, engine.now(),
                                static_cast<double>(run.rate - was.rate)});
      engine.rank_path(run.account);
    }
    detail::move_in(engine, run);
  }
  return {};
}

template <class Data, class Engine>
status seed_usage(Engine& engine, instant now, const past_use& use) {
  if (!in_range(now) || !in_range(use.from) || !in_range(use.until)) return bad_time();
  if (use.until < use.from || !(use.gpus >= 0 && use.gpus <= max_cluster_gpus)) {
    return {error_code::invalid, "past use ends no sooner than it begins, on 0 to 1,000,000 GPUs"};
  }
  if (status checked = account_tree::check(use.account); !checked) return checked;
  const job<Data> stand_in{
      .account = use.account, .user = use.user, .resumable = false, .time_limit = use.time_limit};
  static_cast<void>(detail::apply_for(engine, stand_in));
  detail::advance(engine, now);
  const account_id account = engine.open_account(engine.work.form.account);
  const instant until = std::min(use.until, engine.now());
  engine.notify(event::used{account, use.from, until, use.gpus * cost_scale});
  const limit_terms& limit = engine.work.form.limit;
  if (const duration safe = std::min(until - use.from, limit.length);
      limit.surcharge(safe) != duration::zero()) {
    engine.notify(event::used{account, use.from + limit.plain, use.from + safe,
                              use.gpus * cost_scale * (limit.cost - 1)});
  }
  engine.rank_path(account);
  engine.time.note_change();
  return {};
}

}  // namespace allot::detail
