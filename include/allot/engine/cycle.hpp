#pragma once

#include <allot/engine/detail/search/room_search.hpp>
#include <allot/engine/transaction.hpp>
#include <allot/engine/view.hpp>

namespace allot {

template <class Engine>
class cycle;

namespace detail {
template <class Engine>
class queue_walk;
template <class Engine>
void lending_pass(Engine& engine);

template <class Engine>
[[nodiscard]] Engine& engine_of(cycle<Engine>& now) {
  return now.engine_;
}
}  // namespace detail

/// A view that can also search for room and propose changes. Hooks that act are given one.
/// A block or a room that a search returns is good until the next search.
template <class Engine>
class cycle : public view<Engine> {
 public:
  explicit cycle(Engine& engine) : view<Engine>{engine}, engine_{engine} {}

  using view<Engine>::now;
  using view<Engine>::state;

  template <class Policy>
  [[nodiscard]] state_t<Policy>& state() {
    return engine_.template get<Policy>().state;
  }

  [[nodiscard]] transaction<Engine> begin() { return transaction<Engine>{engine_}; }

  /// Asks for another decision at `time`. Each decision must ask again.
  void wake_at(instant time) { engine_.time.wake_at(time); }

  /// Marks a job as `promoted` until it is next funded, and asks the orderings for its key again.
  void promote(const job_record& job) {
    engine_.jobs[job.handle].promoted = true;
    engine_.reorder(job);
  }

  /// Marks a claim as seen, and brings it forward to `from` if no other claim is in the way. It
  /// lets go of the GPUs that it was widened to, once they are free.
  void tighten(const claim_record& seen, instant from) {
    engine_.held.set_touched(seen.handle, false);
    if (!seen.widened.empty()) engine_.held.narrow(engine_.held[seen.handle]);
    engine_.held.bring_forward(engine_.held[seen.handle], from);
  }

  /// Gives up a claim, in a transaction of its own.
  void drop(claim_handle claim, bool broken = false) {
    transaction<Engine> change{engine_};
    change.drop(claim, broken);
    change.commit();
  }

  /// Gives notice to each exposed run that `select` accepts, oldest first.
  void preempt_each(cause why, auto select) {
    detail::buffer<run_handle>& chosen = engine_.work.runs;
    const auto older = [this](run_handle left, run_handle right) {
      return (*this)[left].sequence < (*this)[right].sequence;
    };
    chosen.clear();
    for (const run_handle run : this->runs(run_state::exposed)) {
      if (select((*this)[run])) chosen.insert_sorted(run, older);
    }
    for (const run_handle run : chosen) {
      enact([&](auto& change) { return change.preempt((*this)[run], why); });
    }
  }

  /// Whether the job has the CPUs and memory to start on these free GPUs.
  [[nodiscard]] bool has_resources(const job_record& job, const block& gpus) const {
    return detail::resource_fit{engine_, job, now()}.allows(gpus, gpus);
  }

  // Searches.

  /// Free GPUs that the job could start on after `delay`, and clear before any other's claim; or
  /// null.
  [[nodiscard]] const block* find_free(const job_record& job, duration delay = {}) {
    return detail::room_search{engine_, job, now() + delay + job.span()}.find_free();
  }

  /// The same for an unfunded start; null also if the job may not borrow.
  [[nodiscard]] const block* find_loan(const job_record& job, duration delay = {}) {
    const std::optional<duration> loan = this->loan_for(job);
    if (job.is_funded() && !loan) return nullptr;
    const instant until = now() + delay + job.span(false) + loan.value_or(duration{});
    return detail::room_search{engine_, job, until, detail::purpose::loan}.find_free();
  }

  /// A block that the job can have within the grace, if some of the exposed runs that `yields`
  /// accepts are given notice; or null.
  [[nodiscard]] const room* find_room(const job_record& job, auto yields) {
    detail::room_search search{engine_, job, now() + job.protection.grace + job.span()};
    for (const run_handle run : this->runs(run_state::exposed))
      search.weigh_exposed((*this)[run], yields);
    return search.best();
  }

  /// The block that clears soonest outside other jobs' claims, and in time for services' claims and
  /// bookings; or null. `clears` gives the time for each run that has no notice, or `never`.
  [[nodiscard]] const room* find_soonest(const job_record& job, auto clears) {
    return detail::soonest_room(engine_, job, [&](detail::room_search<Engine>& search) {
      for (const run_state state : {run_state::exposed, run_state::safe}) {
        for (const run_handle run : this->runs(state)) search.weigh_for_later((*this)[run], clears);
      }
    });
  }

  // The default planner and its steps, for other planners to reuse.

  /// All that the default planner does. Call it only from `plan`.
  void walk_queue() {
    const bool may_overtake = detail::queue_walk<Engine>{engine_}.run();
    if constexpr (Engine::template has<role::lender>) {
      if (may_overtake) detail::lending_pass(engine_);
    }
  }

  /// Starts the job on free GPUs, if it fits.
  bool try_start(const job_record& job) {
    const block* gpus = find_free(job);
    return gpus != nullptr && enact([&](auto& change) { return change.start(job, *gpus); });
  }

  /// Starts the job unfunded on GPUs that would idle, if it may and fits.
  bool try_lend(const job_record& job) {
    const block* gpus = job.has_claim() ? nullptr : find_loan(job);
    return gpus != nullptr && enact([&](auto& change) { return change.lend(job, *gpus); });
  }

  /// Funds a job that runs on borrowed GPUs, if they can be promised to it.
  bool try_fund(const job_record& job) {
    const run_record& run = (*this)[job.run];
    for (const slice& part : run.gpus) {
      if (!this->allows(job, part.node)) return false;
    }
    return enact([&](auto& change) { return change.fund(run); });
  }

  /// Asks the remedies to make room for a job that does not fit.
  bool try_remedies(const job_record& job) {
    return engine_.template any<role::remedy>(
        [&](const auto& policy) { return policy.remedy(*this, job); });
  }

  /// Says that the first job cannot start, and returns what follows.
  verdict blocked(const job_record& job) {
    verdict answer = verdict::pass;
    engine_.template any<role::blockage>([&](const auto& policy) {
      answer = policy.blocked(*this, job);
      return answer != verdict::pass;
    });
    return answer;
  }

  /// Runs `propose` in a transaction, and commits it if the result is true.
  bool enact(auto propose) {
    transaction<Engine> change{engine_};
    if (!propose(change)) return false;
    change.commit();
    return true;
  }

  // For `set_up`.

  /// The account tree, to add to.
  [[nodiscard]] account_tree& edit_accounts() { return engine_.accounts; }

  /// Asks for ranks to be taken, and a decision made while jobs wait, at least this often.
  void tick_every(duration period) {
    engine_.time.set_tick(std::min(engine_.time.tick(), std::max(period, duration{1})));
  }

  /// Adds a service, or updates the one of that name. It is charged if it has an account.
  const job_record& add_service(std::string_view name, const footprint& replica, double priority,
                                std::optional<account_id> account, duration grace) {
    job_record& service = engine_.jobs.service(name);
    service.cancelled = false;
    engine_.data(service) = {};
    engine_.queue.set_key(service, {});
    service.account = account.value_or(account_id::root);
    service.size = replica;
    service.priority = priority;
    service.min_runtime = account ? forever : duration::zero();
    service.protection = {forever, grace};
    return service;
  }

 private:
  friend Engine& detail::engine_of<>(cycle& now);

  Engine& engine_;
};

}  // namespace allot
