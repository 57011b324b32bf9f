#pragma once

#include <allot/engine/detail/room_search.hpp>
#include <allot/engine/transaction.hpp>
#include <allot/engine/view.hpp>

namespace allot {

namespace detail {
template <class Machine>
class queue_walk;
}  // namespace detail

/// A view that can also search for room and propose changes. Hooks that act are given one.
/// A block or a room that a search returns is good until the next search.
template <class Machine>
class cycle : public view<Machine> {
 public:
  explicit cycle(Machine& machine) : view<Machine>{machine}, machine_{machine} {}

  using view<Machine>::now;
  using view<Machine>::state;

  template <class Policy>
  [[nodiscard]] state_t<Policy>& state() {
    return machine_.policies.template get<Policy>().state;
  }

  [[nodiscard]] transaction<Machine> begin() { return transaction<Machine>{machine_}; }

  /// Asks for another decision at `time`. Each decision must ask again.
  void wake_at(instant time) {
    if (time > now()) machine_.alarm = std::min(machine_.alarm, time);
  }

  /// Marks a job as `promoted` until it is next funded, and asks the orderings for its key again.
  [[gnu::noinline]] void promote(const job_record& job) {
    machine_.jobs[job.handle].promoted = true;
    machine_.dequeue(job);
    machine_.set_key(job);
    machine_.requeue(job);
  }

  /// Marks a claim as seen, and brings it forward to `from` if no other claim is in the way.
  void tighten(const claim_record& seen, instant from) {
    claim_record& claim = machine_.held.claims[seen.handle];
    machine_.held.set_touched(claim.handle, false);
    if (from >= claim.from ||
        this->timeline().collides(claim.gpus, from, claim.from, claim.handle)) {
      return;
    }
    machine_.held.detach(claim);
    claim.from = from;
    machine_.held.attach(claim);
  }

  /// Gives up a claim, in a transaction of its own.
  [[gnu::noinline]] void drop(claim_handle claim, bool broken = false) {
    transaction<Machine> change{machine_};
    change.drop(claim, broken);
    change.commit();
  }

  /// Gives notice to each exposed run that `select` accepts, oldest first.
  template <class Select>
  void preempt_each(cause why, Select select) {
    std::vector<run_handle>& chosen = machine_.work.room.victims;
    chosen.clear();
    for (const run_handle run : this->runs(run_state::exposed)) {
      if (select((*this)[run])) chosen.push_back(run);
    }
    preempt_chosen(why);
  }

  // Searches.

  /// Free GPUs that the job could start on after `delay`, and clear before any other's claim; or
  /// null.
  [[nodiscard, gnu::noinline]] const block* find_free(const job_record& job, duration delay = {}) {
    return detail::room_search{machine_, job, now() + delay + job.span()}.find_free();
  }

  /// The same for an unfunded start; null also if the job may not borrow.
  [[nodiscard, gnu::noinline]] const block* find_loan(const job_record& job, duration delay = {}) {
    const std::optional<duration> loan = this->loan_for(job);
    if (job.is_funded() && !loan) return nullptr;
    const instant until = now() + delay + job.span(false) + loan.value_or(duration{});
    return detail::room_search{machine_, job, until, detail::purpose::loan}.find_free();
  }

  /// A block that the job can have within the grace, if some of the exposed runs that `yields`
  /// accepts are given notice; or null.
  template <class Yields>
  [[nodiscard]] const room* find_room(const job_record& job, Yields yields) {
    detail::room_search search{machine_, job, now() + job.protection.grace + job.span()};
    for (const run_handle handle : this->runs(run_state::exposed)) {
      const run_record& run = (*this)[handle];
      if (search.could_use(run, true) && yields(run)) search.offer(run, now());
    }
    return search.find();
  }

  /// The block that clears soonest outside other jobs' claims, and in time for services' claims;
  /// or null. `clears` gives the time for each run that has no notice, or `never`.
  template <class Clears>
  [[nodiscard]] const room* find_soonest(const job_record& job, Clears clears) {
    if (!job.has_claim() &&
        !this->place(machine_.held.unreserved(), job.size, machine_.work.found)) {
      return nullptr;
    }
    for (instant from = now();;) {
      detail::room_search search{machine_, job, from + job.span(), detail::purpose::reservation};
      for (const run_state state : {run_state::exposed, run_state::safe}) {
        for (const run_handle handle : this->runs(state)) {
          const run_record& run = (*this)[handle];
          const instant time = search.could_use(run, false) ? clears(run) : never;
          if (time < never) search.offer(run, time);
        }
      }
      const room* found = search.find();
      if (found == nullptr) return nullptr;
      const instant until = found->clear_at + job.span();
      if (!this->timeline().collides(found->gpus, now(), until, job.claim,
                                     job.shield() == duration::zero()))
        return found;
      from = found->clear_at;
    }
  }

  // The default planner and its steps, for other planners to reuse.

  /// All that the default planner does. Call it only from `plan`.
  void walk_queue() { detail::queue_walk<Machine>{machine_}.run(); }

  /// Starts the job on free GPUs, if it fits.
  [[gnu::noinline]] bool try_start(const job_record& job) {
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
    const bool allowed = std::all_of(run.gpus.begin(), run.gpus.end(), [&](const slice& part) {
      return this->allows(job, part.node);
    });
    return allowed && enact([&](auto& change) { return change.fund(run); });
  }

  /// Asks the remedies to make room for a job that does not fit.
  bool try_remedies(const job_record& job) {
    return machine_.policies.template any<role::remedy>(
        [&](const auto& policy) { return policy.remedy(*this, job); });
  }

  /// Says that the first job cannot start, and returns what follows.
  verdict blocked(const job_record& job) {
    verdict answer = verdict::pass;
    machine_.policies.template any<role::blockage>([&](const auto& policy) {
      answer = policy.blocked(*this, job);
      return answer != verdict::pass;
    });
    return answer;
  }

  /// Runs `propose` in a transaction, and commits it if the result is true.
  template <class Propose>
  bool enact(Propose propose) {
    transaction<Machine> change{machine_};
    if (!propose(change)) return false;
    change.commit();
    return true;
  }

  // For `set_up`.

  /// The account tree, to add to.
  [[nodiscard]] account_tree& edit_accounts() { return machine_.accounts; }

  /// Asks for ranks to be taken, and a decision made while jobs wait, at least this often.
  void tick_every(duration period) {
    machine_.tick = std::min(machine_.tick, std::max(period, duration{1}));
  }

  /// Adds a service, or updates the one of that name. It is charged if it has an account.
  [[gnu::cold]] const job_record& add_service(std::string_view name, const footprint& replica,
                                              double priority, std::optional<account_id> account,
                                              duration grace) {
    const job_id id = first_service_id + index_of(machine_.services.intern(name));
    if (this->find(id) == nullptr) {
      const job_handle handle = machine_.jobs.acquire();
      machine_.jobs[handle] = {.id = id, .handle = handle, .user = machine_.users.intern("")};
      machine_.job_ids.insert(id, handle);
      machine_.data.ensure(handle);
      machine_.queue.set_key(handle, {});
    }
    job_record& service = machine_.jobs[machine_.job_ids.find(id)];
    service.account = account.value_or(account_id::root);
    service.size = replica;
    service.priority = priority;
    service.min_runtime = account ? forever : duration::zero();
    service.protection = {forever, grace};
    return service;
  }

 private:
  void preempt_chosen(cause why) {
    std::vector<run_handle>& chosen = machine_.work.room.victims;
    detail::sort(chosen, [this](run_handle left, run_handle right) {
      return (*this)[left].sequence < (*this)[right].sequence;
    });
    for (const run_handle run : chosen) {
      enact([&](auto& change) { return change.preempt((*this)[run], why); });
    }
  }

  Machine& machine_;
};

}  // namespace allot
