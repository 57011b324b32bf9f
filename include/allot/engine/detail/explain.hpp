#pragma once

#include <allot/engine/detail/decide.hpp>
#include <allot/engine/detail/summary.hpp>
#include <queue>

namespace allot::detail {

/// Runs a copy of the scheduler forward, with no arrivals, until the job starts. Victims take their
/// whole grace. Gives up after a year.
template <class Machine>
[[nodiscard]] std::optional<instant> expected_start(Machine& future, job_id id) {
  std::priority_queue<timer, std::vector<timer>, std::greater<>> ends;
  const auto expect_end = [&](const run_record& run) {
    if (run.deadline != never) {
      ends.push({std::max(run.deadline, future.now), run.sequence, run.handle});
    } else if (!run.is_replica()) {
      ends.push({future.view().presumed_end(run), run.sequence, run.handle});
    }
  };
  future.view().each_run(expect_end);
  const instant horizon = future.now + std::chrono::hours{365 * 24};
  for (instant now = future.now; now <= horizon;) {
    advance(future, now);
    for (; !ends.empty() && ends.top().at <= now; ends.pop()) {
      run_record& run = future.held.runs[ends.top().run];
      if (run.sequence != ends.top().sequence) continue;
      end_run(future, run, run.deadline == never ? outcome::completed : outcome::preempted);
      future.unsettled = true;
    }
    if (future.view().find(id) == nullptr) break;
    decide(future, now);
    for (const decision& next : future.decisions) {
      if (next.what == action::start && next.run.job == id) return now;
      if (next.what != action::fund) future.held.each_holder(next.gpus, expect_end);
    }
    now = std::min(next_wakeup(future), ends.empty() ? never : ends.top().at);
  }
  return std::nullopt;
}

/// Lists the runs and the claims on the block that the job would get.
template <class Machine>
void list_obstacles(const Machine& machine, const job_record& job, const block& gpus,
                    explanation& answer) {
  const auto name = [&](const job_record& other) {
    return other.is_service()
               ? machine.services[static_cast<service_id>(other.id - first_service_id)]
               : machine.accounts.name(other.account);
  };
  machine.held.each_holder(gpus, [&](const run_record& run) {
    answer.in_the_way.push_back({run.id.job, name(machine.jobs[run.job]), run.width, false,
                                 run.deadline == never ? run.safe_until : run.deadline});
  });
  std::vector<claim_handle> listed{job.claim};
  machine.held.find_claim(gpus, [&](const claim_record& claim) {
    if (std::count(listed.begin(), listed.end(), claim.handle) == 0) {
      listed.push_back(claim.handle);
      const job_record& owner = machine.jobs[claim.job];
      answer.in_the_way.push_back({owner.id, name(owner), owner.size.gpus, true, claim.from});
    }
    return false;
  });
}

/// The cause of a wait that no gate and no claim of the job's own accounts for.
template <class Machine>
void find_cause(Machine& machine, const job_record& job, explanation& answer) {
  cycle<Machine> now{machine};
  gpu_pool free{machine.machines};
  gpu_pool allowed{machine.machines};
  gpu_pool healthy{machine.machines};
  for (node_id node = 0; node < free.nodes(); ++node) {
    free.set(node, now.free_on(node));
    allowed.set(node, now.allows(job, node) ? now.free_on(node) : 0);
    healthy.set(node, now.healthy_on(node));
  }
  block gpus;
  if (!now.place(free, job.size, gpus)) {
    answer.shortfall =
        std::max({1, job.size.gpus - free.count(), job.size.piece() - machine.widest(free)});
  }
  if (now.find_free(job) != nullptr) {
    answer.why = cause::queue_order;
  } else if (now.place(allowed, job.size, gpus)) {
    answer.why = cause::claimed;
    list_obstacles(machine, job, gpus, answer);
  } else if (now.place(free, job.size, gpus)) {
    answer.why = cause::rule;
  } else if (!now.place(healthy, job.size, gpus)) {
    answer.why = cause::drain;
  } else {
    answer.why = job.size.gpus <= now.free_gpus() ? cause::fragmentation : cause::capacity;
    room_search search{machine, job, instant::min()};
    now.each_run([&](const run_record& run) {
      if (run.state != run_state::leaving) search.offer(run, now.clears_at(run));
    });
    if (const room* found = search.find()) list_obstacles(machine, job, found->gpus, answer);
  }
}

void explain_run(const auto& now, const job_record& job, explanation& answer) {
  const run_record& run = now[job.run];
  answer.state = job_state::running;
  if (run.state == run_state::safe) answer.protected_until = run.safe_until;
  if (run.deadline != never) {
    answer.state = job_state::leaving;
    answer.why = job.interrupted.why;
  } else if (job.is_funded() && !run.is_funded()) {
    answer.state = job_state::borrowing;
    answer.refused = now.refusal_for(job);
    answer.why = answer.refused ? answer.refused->why : cause::claimed;
  }
}

template <class Machine>
void explain_wait(Machine& machine, const job_record& job, explanation& answer) {
  const auto now = machine.view();
  now.each_waiting(
      [&](const job_record& other) { answer.jobs_ahead += now.goes_before(other, job) ? 1 : 0; });
  if (!job.has_claim()) {
    find_cause(machine, job, answer);
    answer.refused = now.refusal_for(job);
    if (answer.refused) answer.why = answer.refused->why;
    return;
  }
  const claim_record& claim = now[job.claim];
  answer.why = claim.kind == claim_kind::hand_over ? cause::hand_over : cause::reservation;
  if (job.protection.minimum != forever) answer.latest_start = claim.promised_by;
  for (const slice& part : claim.gpus)
    answer.shortfall += std::popcount(part.gpus & ~now.free_on(part.node));
  list_obstacles(machine, job, claim.gpus, answer);
}

/// Takes a copy, which it is free to search in and to run forward.
template <class Machine>
[[nodiscard]] explanation explain(Machine machine, job_handle handle) {
  const job_record& job = machine.jobs[handle];
  const auto now = machine.view();
  explanation answer{.gpus = job.size.gpus, .free_gpus = now.free_gpus()};
  if (job.interrupted.why != cause::none) answer.interrupted = job.interrupted;
  if (job.is_running()) {
    explain_run(now, job, answer);
  } else {
    explain_wait(machine, job, answer);
  }
  machine.policies.template each<role::explainer>(
      [&](const auto& policy) { policy.explain(now, job, answer); });
  answer.summary = summary(answer, machine.accounts, machine.now);
  if (answer.state == job_state::waiting || answer.state == job_state::leaving) {
    answer.expected_start = expected_start(machine, job.id);
  }
  return answer;
}

}  // namespace allot::detail
