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

/// The first booking that would begin on `gpus` before the job could be gone, or null. One that is
/// open to it comes last.
inline const booking_record* booking_before(const facts& view, const job_record& job,
                                            const block& gpus) {
  const auto order = [&](const booking_record& of) {
    return std::pair{is_open_to(of, job.account, view.accounts()), of.from};
  };
  const booking_record* first = nullptr;
  for (const booking_record& next : view.bookings()) {
    const bool due = next.from < view.now() + std::max(job.span(), job.caution());
    if (due && gpus.overlaps(next.gpus) && (first == nullptr || order(next) < order(*first)))
      first = &next;
  }
  return first;
}

/// Finds why jobs wait that no gate and no claim of their own accounts for.
template <class Engine>
class wait_causes {
 public:
  explicit wait_causes(Engine& engine)
      : engine_{engine}, now_{engine}, free_{engine.cluster()}, healthy_{free_} {
    for (node_id node = 0; node < free_.nodes(); ++node) {
      free_.set(node, now_.free_on(node));
      healthy_.set(node, now_.healthy_on(node));
    }
  }

  /// For `claimed` and `booking`, it leaves the block that would do in `gpus`.
  [[nodiscard]] cause of(const job_record& job, block& gpus) {
    if (const cause why = never_fits(job); why != cause::none) return why;
    if (!now_.place(free_, job.size, gpus)) {
      if (!now_.place(healthy_, job.size, gpus)) return cause::drain;
      return job.size.gpus <= free_.count() ? cause::fragmentation : cause::capacity;
    }
    if (now_.find_free(job) != nullptr) return cause::queue_order;
    allowed_ = free_;
    if (!fits_filtered(job, gpus)) return cause::rule;
    for (node_id node = 0; job.per_gpu.any() && node < free_.nodes(); ++node) {
      const int count = std::popcount(allowed_[node]);
      const int served = gpus_served(now_.spare_on(node), job.per_gpu, count);
      if (served < std::min(count, job.size.piece()))
        allowed_.set(node, keep_longest(allowed_[node], served));
    }
    if (!now_.place(allowed_, job.size, gpus)) return cause::resources;
    return booking_before(now_, job, gpus) != nullptr ? cause::booking : cause::claimed;
  }

  /// Why even an empty cluster has no block for the job, if that is not for want of GPUs.
  [[nodiscard]] cause never_fits(const job_record& job) {
    block gpus;
    if ((!job.per_gpu.any() && !now_.is_filtered(job)) ||
        !now_.place(engine_.nodes().all(), job.size, gpus))
      return cause::none;
    keep_served(allowed_ = engine_.nodes().all(), engine_.cluster(), job.per_gpu);
    if (!now_.place(allowed_, job.size, gpus)) return cause::resources;
    return fits_filtered(job, gpus) ? cause::none : cause::rule;
  }

  [[nodiscard]] const gpu_pool& free() const { return free_; }

 private:
  /// Takes the nodes that a filter refuses out of `allowed_`, and looks for a block in the rest.
  [[nodiscard]] bool fits_filtered(const job_record& job, block& gpus) {
    for (node_id node = 0; now_.is_filtered(job) && node < allowed_.nodes(); ++node) {
      if (allowed_[node] != 0 && !now_.allows(job, node)) allowed_.set(node, 0);
    }
    return now_.place(allowed_, job.size, gpus);
  }

  Engine& engine_;
  cycle<Engine> now_;
  gpu_pool free_;
  gpu_pool healthy_;
  gpu_pool allowed_;
};

/// The booking that a job's claim lies behind, or null.
inline const booking_record* booking_ahead_of(const facts& view, const claim_record& claim) {
  const booking_record* first = booking_before(view, view[claim.job], claim.gpus);
  return first != nullptr && first->until <= claim.from ? first : nullptr;
}

[[nodiscard]] inline cause cause_of(const facts& view, const claim_record& claim) {
  if (claim.kind == claim_kind::hand_over) return cause::hand_over;
  return booking_ahead_of(view, claim) != nullptr ? cause::booking : cause::reservation;
}

void find_cause(auto& engine, const job_record& job, explanation& answer) {
  wait_causes causes{engine};
  block gpus;
  answer.why = causes.of(job, gpus);
  if (answer.why == cause::claimed) detail::list_obstacles(engine, job, gpus, answer);
  if (answer.why == cause::booking) answer.booking = booking_before(engine.view(), job, gpus)->id;
  answer.fits_nowhere = causes.never_fits(job) != cause::none;
  if (!engine.place(causes.free(), job.size, gpus)) {
    answer.shortfall = std::max({1, job.size.gpus - causes.free().count(),
                                 job.size.piece() - engine.widest(causes.free())});
  } else if (answer.why != cause::resources) {
    return;
  }
  if (answer.why == cause::drain) return;
  room_search search{engine, job, instant::min()};
  engine.view().each_run([&](const run_record& run) {
    if (run.state != run_state::leaving) search.offer(run, engine.clears_at(run));
  });
  if (const room* found = search.find())
    detail::list_obstacles(engine, job, found->to_clear(), answer);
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
  if (job.held) {
    answer.why = cause::held;
    return;
  }
  now.each_waiting(
      [&](const job_record& other) { answer.jobs_ahead += now.goes_before(other, job) ? 1 : 0; });
  if (!job.has_claim()) {
    detail::find_cause(engine, job, answer);
    answer.refused = now.refusal_for(job);
    if (answer.refused) answer.why = answer.refused->why;
    return;
  }
  const claim_record& claim = now[job.claim];
  answer.why = cause_of(now, claim);
  if (answer.why == cause::booking) answer.booking = booking_ahead_of(now, claim)->id;
  // Filters are not asked again once GPUs are being handed over.
  if (std::max(job.protection.minimum, engine.protection_for(job).minimum) != forever &&
      now.template claim_is_honoured<role::gate>(job) &&
      (claim.kind == claim_kind::hand_over || now.template claim_is_honoured<role::filter>(job))) {
    answer.latest_start = claim.promised_by;
  }
  for (const slice& part : claim.to_clear())
    answer.shortfall += std::popcount(part.gpus & ~now.free_on(part.node));
  detail::list_obstacles(engine, job, claim.to_clear(), answer);
}

/// Takes a copy, which it is free to search in and to run forward.
[[nodiscard]] explanation explain(auto engine, job_handle handle, auto go_on) {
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
  const booking_record* booking = answer.booking ? engine.bookings.find(*answer.booking) : nullptr;
  const std::string from_policies = std::move(answer.summary);
  answer.summary =
      summary(
          answer, engine.accounts, engine.now(),
          booking != nullptr ? booking_text(*booking, job, engine.accounts, engine.now()) : "") +
      from_policies;
  if (const std::string risk = kill_risk(job);
      !risk.empty() && answer.state != job_state::leaving) {
    answer.summary += " " + risk;
    if (booking != nullptr && job.limit.length == duration::zero())
      answer.summary += " A time limit that ends before a booking lets it start there.";
  }
  if (!job.held && (answer.state == job_state::waiting || answer.state == job_state::leaving)) {
    const job_id id = job.id;
    detail::run_forward(
        engine,
        [&] { return !answer.expected_start && now.find(id) != nullptr && go_on(engine.now()); },
        [&](job_id started) {
          if (started == id) answer.expected_start = engine.now();
        });
  }
  return answer;
}

/// Takes a copy, as `explain` does.
[[nodiscard]] std::vector<waiting_job> list_waiting(auto engine, auto go_on) {
  const auto now = engine.view();
  std::vector<const job_record*> jobs;
  now.each_job([&](const job_record& job) {
    if (!job.is_running()) jobs.push_back(&job);
  });
  std::sort(jobs.begin(), jobs.end(), [&](const job_record* left, const job_record* right) {
    if (left->held != right->held) return right->held;
    if (engine.waits(*left) != engine.waits(*right)) return engine.waits(*right);
    return now.goes_before(*left, *right);
  });
  std::vector<waiting_job> lines;
  id_map<job_handle> unstarted;
  wait_causes causes{engine};
  block gpus;
  std::size_t left = 0;
  for (const job_record* job : jobs) {
    if (job->held) {
      lines.push_back({job->id, cause::held});
      continue;
    }
    unstarted.insert(job->id, static_cast<job_handle>(lines.size()));
    ++left;
    if (job->has_claim()) {
      lines.push_back({job->id, cause_of(now, now[job->claim])});
    } else {
      const std::optional<refusal> refused = now.refusal_for(*job);
      lines.push_back({job->id, refused ? refused->why : causes.of(*job, gpus)});
    }
  }
  detail::run_forward(
      engine, [&] { return left > 0 && go_on(engine.now()); },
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
