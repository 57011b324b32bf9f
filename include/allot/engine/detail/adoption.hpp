#pragma once

#include <allot/engine/detail/intake.hpp>

/// Takes the host's word for what has happened: running work, true placements and past use.
namespace allot::detail {

/// Whether a run of `width` GPUs could be on `gpus`, once the runs that `moves` accepts are gone.
template <class Moves>
status check_block(const world& facts, job_id id, int width, const block& gpus, Moves moves) {
  if (!facts.has_gpus(gpus)) {
    return about_job(error_code::unknown, id, " is on GPUs that the cluster does not have");
  }
  if (gpus.count() != width) {
    return about_job(
        error_code::invalid, id,
        join({" asks for ", counted(width, "GPU"), ", but is on ", std::to_string(gpus.count())}));
  }
  status answer;
  facts.held.each_holder(gpus, [&](const run_record& other) {
    if (moves(other)) return;
    answer = about_job(error_code::invalid, id,
                       join({" is on GPUs that job ", std::to_string(other.id.job), " holds"}));
  });
  return answer;
}

inline status check_found(const world& facts, job_id id, int width, const found_run& found) {
  for (const instant time :
       {found.started, found.funded.value_or(instant{}), found.deadline.value_or(instant{})}) {
    if (status checked = check_time(time); !checked) return checked;
  }
  return check_block(facts, id, width, found.gpus, [](const run_record& /*run*/) { return false; });
}

/// Claims that the run cannot clear for in time are broken.
template <class Machine>
void move_in(Machine& machine, const run_record& run) {
  detail::break_claims_on(machine, run.gpus,
                          std::max(machine.clears_at(run), machine.now + duration{1}));
  machine.touch(run.gpus);
  machine.condemn_if_hit(run);
  machine.requeue(machine.jobs[run.job]);
  machine.unsettled = true;
}

template <class Machine>
void adopt_run(Machine& machine, job_record& job, std::uint32_t attempt, const found_run& found) {
  if (job.has_claim()) detail::drop_claim(machine, job.claim, false);
  const std::uint32_t attempts = std::max(job.attempts, attempt);
  run_record& run = machine.new_run(job, found.gpus);
  job.attempts = attempts;
  run.id.attempt = attempt;
  run.started = std::min(found.started, machine.now);
  const bool funded = job.is_funded() && found.funded;
  machine.set_terms(run, funded,
                    funded ? std::clamp(*found.funded, run.started, machine.now) : run.started);
  machine.held.occupy(run);
  if (funded) {
    machine.notify(
        event::used{job.account, run.funded_at, machine.now, static_cast<double>(run.rate)});
  }
  detail::announce_grant(machine, run, true);
  if (found.deadline) {
    const run_state was = run.state;
    machine.held.update(run, [&](run_record& noticed) {
      noticed.state = run_state::leaving;
      noticed.deadline = *found.deadline;
    });
    detail::announce_notice(
        machine, run, was,
        {found.why, std::clamp(run.deadline - run.grace, run.started, machine.now), {}});
  }
  detail::move_in(machine, run);
}

template <class Machine, class Data>
status adopt(Machine& machine, instant now, const job<Data>& request, const job_past& past) {
  for (const instant time : {now, past.since, past.worked}) {
    if (status checked = check_time(time); !checked) return checked;
  }
  if (!past.run) return detail::submit(machine, now, request, past);
  if (status checked = detail::check_request(request); !checked) return checked;
  const job_handle known = machine.job_ids.find(request.id);
  const bool is_new = known == job_handle::none;
  if (!is_new && machine.jobs[known].is_running()) return already_here(request.id);
  const int width = is_new ? request.gpus : machine.jobs[known].size.gpus;
  if (status checked = detail::check_found(machine, request.id, width, *past.run); !checked)
    return checked;
  if (is_new) {
    // It runs, whatever the rules would say of it now. Only the ledger's range is kept.
    static_cast<void>(detail::apply_for(machine, request));
    duration& least = machine.work.form.min_runtime;
    least = std::min(least, duration{(std::int64_t{1} << 60) / machine.machines.capacity()});
  }
  detail::advance(machine, now);
  job_record& job = is_new ? detail::enrol(machine, request, past) : machine.jobs[known];
  detail::adopt_run(machine, job, std::max(past.attempts, is_new ? 1 : job.attempts + 1),
                    *past.run);
  return {};
}

template <class Machine>
status adopt_replica(Machine& machine, instant now, run_id replica, const found_run& found) {
  if (status checked = check_time(now); !checked) return checked;
  const job_handle service = machine.job_ids.find(replica.job);
  if (service == job_handle::none || !machine.jobs[service].is_service()) {
    return {error_code::unknown, "the replica belongs to no service of this scheduler"};
  }
  if (machine.find_run(replica) != run_handle::none) {
    return {error_code::duplicate, "the replica is already here"};
  }
  job_record& job = machine.jobs[service];
  if (status checked = detail::check_found(machine, job.id, job.size.gpus, found); !checked)
    return checked;
  detail::advance(machine, now);
  detail::adopt_run(machine, job, replica.attempt, found);
  return {};
}

inline status check_placements(const world& facts, std::span<const placement> runs) {
  const auto moves = [runs](const run_record& run) {
    return std::any_of(runs.begin(), runs.end(),
                       [&](const placement& next) { return next.run == run.id; });
  };
  for (const placement& next : runs) {
    const run_handle run = facts.find_run(next.run);
    if (run == run_handle::none) return stale_run(next.run);
    status checked = check_block(facts, next.run.job, facts.held.runs[run].width, next.gpus, moves);
    if (!checked) return checked;
    for (const placement& earlier : std::span{runs.data(), &next}) {
      if (earlier.run == next.run || earlier.gpus.overlaps(next.gpus)) {
        return about_job(error_code::invalid, next.run.job,
                         " is listed twice, or shares GPUs with another");
      }
    }
  }
  return {};
}

template <class Machine>
status relocate(Machine& machine, instant now, std::span<const placement> runs) {
  if (status checked = check_time(now); !checked) return checked;
  if (status checked = detail::check_placements(machine, runs); !checked) return checked;
  detail::advance(machine, now);
  std::vector<run_record> before;
  for (const placement& next : runs) {
    const run_record& run = machine.held.runs[machine.find_run(next.run)];
    if (run.gpus == next.gpus) continue;
    machine.held.vacate(before.emplace_back(run));
    machine.touch(run.gpus);
    machine.held.runs[run.handle].gpus = next.gpus;
  }
  for (const run_record& was : before) {
    run_record& run = machine.held.runs[was.handle];
    run.rate = machine.machines.rate(run.gpus);
    machine.held.occupy(run);
  }
  for (const run_record& was : before) {
    const run_record& run = machine.held.runs[was.handle];
    machine.notify(event::moved{machine.jobs[run.job], run, was});
    if (run.is_funded() && run.rate != was.rate) {
      machine.notify(event::used{run.account, run.funded_at, machine.now,
                                 static_cast<double>(run.rate - was.rate)});
      machine.rank_path(run.account);
    }
    detail::move_in(machine, run);
  }
  return {};
}

template <class Machine, class Data>
status seed_usage(Machine& machine, instant now, const past_use& use) {
  for (const instant time : {now, use.from, use.until}) {
    if (status checked = check_time(time); !checked) return checked;
  }
  if (use.until < use.from || !(use.gpus >= 0 && use.gpus <= max_cluster_gpus)) {
    return {error_code::invalid, "past use ends no sooner than it begins, on 0 to 1,000,000 GPUs"};
  }
  if (status checked = account_tree::check(use.account); !checked) return checked;
  const job<Data> stand_in{.account = use.account, .user = use.user};
  static_cast<void>(detail::apply_for(machine, stand_in));
  detail::advance(machine, now);
  const account_id account = machine.open_account(machine.work.form.account);
  machine.notify(
      event::used{account, use.from, std::min(use.until, machine.now), use.gpus * cost_scale});
  machine.rank_path(account);
  machine.unsettled = true;
  return {};
}

}  // namespace allot::detail
