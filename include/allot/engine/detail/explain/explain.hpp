#pragma once

#include <allot/engine/detail/explain/forward_run.hpp>
#include <allot/engine/detail/explain/summary.hpp>
#include <allot/engine/kill_risk.hpp>

namespace allot::detail {

/// Lists the runs and the claims on the block that the job would get.
inline void list_obstacles(const engine_state& engine, const job_record& job, const block& gpus,
                           explanation& answer) {
  const auto name = [&](const job_record& other) {
    return other.is_service()
               ? engine.jobs.services()[static_cast<service_id>(service_number(other.id))]
               : engine.accounts.name(other.account);
  };
  engine.held.each_holder(gpus, [&](const run_record& run) {
    answer.in_the_way.push_back({run.id.job, name(engine.jobs[run.job]), run.width, false,
                                 run.deadline == never ? run.safe_until : run.deadline});
  });
  std::vector<claim_handle> listed{job.claim};
  engine.held.find_claim(gpus, [&](const claim_record& claim) {
    if (std::count(listed.begin(), listed.end(), claim.handle) == 0) {
      listed.push_back(claim.handle);
      const job_record& owner = engine.jobs[claim.job];
      answer.in_the_way.push_back({owner.id, name(owner), owner.size.gpus, true, claim.from});
    }
    return false;
  });
}

/// Finds why jobs wait that no gate and no claim of their own accounts for.
template <class Engine>
class wait_causes {
 public:
  explicit wait_causes(Engine& engine) : now_{engine}, free_{engine.cluster()}, healthy_{free_} {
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
  cycle<Engine> now_;
  gpu_pool free_;
  gpu_pool healthy_;
  gpu_pool allowed_;
};

[[nodiscard]] inline cause cause_of(const claim_record& claim) {
  return claim.kind == claim_kind::hand_over ? cause::hand_over : cause::reservation;
}

void find_cause(auto& engine, const job_record& job, explanation& answer) {
  wait_causes causes{engine};
  block gpus;
  answer.why = causes.of(job, gpus);
  if (answer.why == cause::claimed) detail::list_obstacles(engine, job, gpus, answer);
  if (engine.place(causes.free(), job.size, gpus)) return;
  answer.shortfall = std::max(
      {1, job.size.gpus - causes.free().count(), job.size.piece() - engine.widest(causes.free())});
  if (answer.why == cause::drain) return;
  room_search search{engine, job, instant::min()};
  engine.view().each_run([&](const run_record& run) {
    if (run.state != run_state::leaving) search.offer(run, engine.clears_at(run));
  });
  if (const room* found = search.find()) detail::list_obstacles(engine, job, found->gpus, answer);
}

void explain_run(const auto& now, const job_record& job, explanation& answer) {
  const run_record& run = now[job.run];
  answer.state = job_state::running;
  if (run.state == run_state::safe) {
    answer.protected_until = now.is_healthy(run.gpus) ? run.safe_until : now.assured_until(run);
  }
  if (run.deadline != never) {
    answer.state = job_state::leaving;
    answer.why = job.interrupted.why;
  } else if (job.is_funded() && !run.is_funded()) {
    answer.state = job_state::borrowing;
    answer.refused = now.refusal_for(job);
    answer.why = answer.refused ? answer.refused->why : cause::claimed;
  }
}

void explain_wait(auto& engine, const job_record& job, explanation& answer) {
  const auto now = engine.view();
  now.each_waiting(
      [&](const job_record& other) { answer.jobs_ahead += now.goes_before(other, job) ? 1 : 0; });
  if (!job.has_claim()) {
    detail::find_cause(engine, job, answer);
    answer.refused = now.refusal_for(job);
    if (answer.refused) answer.why = answer.refused->why;
    return;
  }
  const claim_record& claim = now[job.claim];
  answer.why = cause_of(claim);
  // Filters are not asked again once GPUs are being handed over.
  if (job.protection.minimum != forever && now.template claim_is_honoured<role::gate>(job) &&
      (claim.kind == claim_kind::hand_over || now.template claim_is_honoured<role::filter>(job))) {
    answer.latest_start = claim.promised_by;
  }
  for (const slice& part : claim.gpus)
    answer.shortfall += std::popcount(part.gpus & ~now.free_on(part.node));
  detail::list_obstacles(engine, job, claim.gpus, answer);
}

/// Takes a copy, which it is free to search in and to run forward.
[[nodiscard]] explanation explain(auto engine, job_handle handle) {
  const job_record& job = engine.jobs[handle];
  const auto now = engine.view();
  explanation answer{.gpus = job.size.gpus, .free_gpus = now.free_gpus()};
  if (job.interrupted.why != cause::none) answer.interrupted = job.interrupted;
  if (job.is_running()) {
    detail::explain_run(now, job, answer);
  } else {
    detail::explain_wait(engine, job, answer);
  }
  engine.template each<role::explainer>(
      [&](const auto& policy) { policy.explain(now, job, answer); });
  answer.summary = summary(answer, engine.accounts, engine.now());
  if (const std::string risk = kill_risk(job);
      !risk.empty() && answer.state != job_state::leaving) {
    answer.summary += " " + risk;
  }
  if (answer.state == job_state::waiting || answer.state == job_state::leaving) {
    const job_id id = job.id;
    detail::run_forward(
        engine, [&] { return !answer.expected_start && now.find(id) != nullptr; },
        [&](job_id started) {
          if (started == id) answer.expected_start = engine.now();
        });
  }
  return answer;
}

/// Takes a copy, as `explain` does.
[[nodiscard]] std::vector<waiting_job> list_waiting(auto engine, bool estimates) {
  const auto now = engine.view();
  std::vector<const job_record*> jobs;
  now.each_job([&](const job_record& job) {
    if (!job.is_running()) jobs.push_back(&job);
  });
  std::sort(jobs.begin(), jobs.end(), [&](const job_record* left, const job_record* right) {
    if (engine.waits(*left) != engine.waits(*right)) return engine.waits(*right);
    return now.goes_before(*left, *right);
  });
  std::vector<waiting_job> lines;
  id_map<job_handle> unstarted;
  wait_causes causes{engine};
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
      engine, [&] { return left > 0; },
      [&](job_id started) {
        const job_handle line = unstarted.find(started);
        if (line == job_handle::none) return;
        lines[index_of(line)].expected_start = engine.now();
        unstarted.erase(started);
        --left;
      });
  return lines;
}

}  // namespace allot::detail
