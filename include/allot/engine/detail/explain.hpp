#pragma once

#include <allot/engine/detail/forward_run.hpp>
#include <allot/engine/detail/summary.hpp>

namespace allot::detail {

/// Lists the runs and the claims on the block that the job would get.
template <class Machine>
void list_obstacles(const Machine& machine, const job_record& job, const block& gpus,
                    explanation& answer) {
  const auto name = [&](const job_record& other) {
    return other.is_service() ? machine.services[static_cast<service_id>(service_number(other.id))]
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

/// Finds why jobs wait that no gate and no claim of their own accounts for.
template <class Machine>
class wait_causes {
 public:
  explicit wait_causes(Machine& machine) : now_{machine}, free_{machine.machines}, healthy_{free_} {
    for (node_id node = 0; node < free_.nodes(); ++node) {
      free_.set(node, now_.free_on(node));
      healthy_.set(node, now_.healthy_on(node));
    }
  }

  /// For `claimed`, it leaves the block that would do in `gpus`.
  [[nodiscard]] cause of(const job_record& job, block& gpus) {
    if (!now_.place(free_, job.size, gpus)) {
      if (!now_.place(healthy_, job.size, gpus)) return cause::drain;
      return job.size.gpus <= free_.count() ? cause::fragmentation : cause::capacity;
    }
    if (now_.find_free(job) != nullptr) return cause::queue_order;
    if (!now_.is_filtered(job)) return cause::claimed;
    allowed_ = free_;
    for (node_id node = 0; node < free_.nodes(); ++node) {
      if (free_[node] != 0 && !now_.allows(job, node)) allowed_.set(node, 0);
    }
    return now_.place(allowed_, job.size, gpus) ? cause::claimed : cause::rule;
  }

  [[nodiscard]] const gpu_pool& free() const { return free_; }

 private:
  cycle<Machine> now_;
  gpu_pool free_;
  gpu_pool healthy_;
  gpu_pool allowed_;
};

[[nodiscard]] inline cause cause_of(const claim_record& claim) {
  return claim.kind == claim_kind::hand_over ? cause::hand_over : cause::reservation;
}

template <class Machine>
void find_cause(Machine& machine, const job_record& job, explanation& answer) {
  wait_causes causes{machine};
  block gpus;
  answer.why = causes.of(job, gpus);
  if (answer.why == cause::claimed) detail::list_obstacles(machine, job, gpus, answer);
  if (machine.place(causes.free(), job.size, gpus)) return;
  answer.shortfall = std::max(
      {1, job.size.gpus - causes.free().count(), job.size.piece() - machine.widest(causes.free())});
  if (answer.why == cause::drain) return;
  room_search search{machine, job, instant::min()};
  machine.view().each_run([&](const run_record& run) {
    if (run.state != run_state::leaving) search.offer(run, machine.clears_at(run));
  });
  if (const room* found = search.find()) detail::list_obstacles(machine, job, found->gpus, answer);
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
    detail::find_cause(machine, job, answer);
    answer.refused = now.refusal_for(job);
    if (answer.refused) answer.why = answer.refused->why;
    return;
  }
  const claim_record& claim = now[job.claim];
  answer.why = cause_of(claim);
  if (job.protection.minimum != forever) answer.latest_start = claim.promised_by;
  for (const slice& part : claim.gpus)
    answer.shortfall += std::popcount(part.gpus & ~now.free_on(part.node));
  detail::list_obstacles(machine, job, claim.gpus, answer);
}

/// Takes a copy, which it is free to search in and to run forward.
template <class Machine>
[[nodiscard]] explanation explain(Machine machine, job_handle handle) {
  const job_record& job = machine.jobs[handle];
  const auto now = machine.view();
  explanation answer{.gpus = job.size.gpus, .free_gpus = now.free_gpus()};
  if (job.interrupted.why != cause::none) answer.interrupted = job.interrupted;
  if (job.is_running()) {
    detail::explain_run(now, job, answer);
  } else {
    detail::explain_wait(machine, job, answer);
  }
  machine.policies.template each<role::explainer>(
      [&](const auto& policy) { policy.explain(now, job, answer); });
  answer.summary = summary(answer, machine.accounts, machine.now);
  if (answer.state == job_state::waiting || answer.state == job_state::leaving) {
    const job_id id = job.id;
    detail::run_forward(
        machine, [&] { return !answer.expected_start && now.find(id) != nullptr; },
        [&](job_id started) {
          if (started == id) answer.expected_start = machine.now;
        });
  }
  return answer;
}

/// Takes a copy, as `explain` does.
template <class Machine>
[[nodiscard]] std::vector<waiting_job> list_waiting(Machine machine, bool estimates) {
  const auto now = machine.view();
  std::vector<const job_record*> jobs;
  now.each_job([&](const job_record& job) {
    if (!job.is_running()) jobs.push_back(&job);
  });
  std::sort(jobs.begin(), jobs.end(), [&](const job_record* left, const job_record* right) {
    if (machine.waits(*left) != machine.waits(*right)) return machine.waits(*right);
    return now.goes_before(*left, *right);
  });
  std::vector<waiting_job> lines;
  id_map<job_handle> unstarted;
  wait_causes causes{machine};
  block gpus;
  for (const job_record* job : jobs) {
    unstarted.insert(job->id, static_cast<job_handle>(lines.size()));
    if (job->has_claim()) {
      lines.push_back({job->id, cause_of(now[job->claim])});
    } else {
      const std::optional<refusal> refused = now.refusal_for(*job);
      lines.push_back({job->id, refused ? refused->why : causes.of(*job, gpus)});
    }
  }
  std::size_t left = estimates ? lines.size() : 0;
  detail::run_forward(
      machine, [&] { return left > 0; },
      [&](job_id started) {
        const job_handle line = unstarted.find(started);
        if (line == job_handle::none) return;
        lines[index_of(line)].expected_start = machine.now;
        unstarted.erase(started);
        --left;
      });
  return lines;
}

}  // namespace allot::detail
