#pragma once

#include <allot/policy/detail/last_resort.hpp>

namespace allot {

struct reserve;

/// Gives notice to a room's victims, and holds its GPUs for the job. `why` gives each one's cause.
template <class Transaction, class Why>
[[nodiscard]] bool clear_room(const auto& view, Transaction& change, const job_record& job,
                              const room& found, Why why) {
  for (const run_handle victim : found.victims) {
    if (!change.preempt(view[victim], why(view[victim]), &job)) return false;
  }
  return change.hand_over_room(job, found);
}

/// Makes room for a job by giving notice to runs that it may displace, but only if that lets it
/// start, and to none that it can do without. It ends a funded run that cannot checkpoint only for
/// the first job in the queue, as the last resort.
struct preempt {
  using roles = allot::roles<role::remedy, role::blockage, role::victim_ordering>;
  static constexpr bool reads_only_shapes = true;

  static bool remedy(auto& cycle, const job_record& job) {
    return take(cycle, job, detail::find_victims(cycle, job, [&](const run_record& run) {
                  return !detail::is_fragile(cycle, run) &&
                         cycle.displaces(job, run) != cause::none;
                }));
  }

  template <class Cycle>
  static verdict blocked(Cycle& cycle, const job_record& job) {
    // A reservation can wait for a block that needs no kill, and be sure to get it.
    if constexpr (Cycle::template has_policy<reserve>) {
      return verdict::pass;
    } else {
      return kill_for(cycle, job) ? verdict::acted : verdict::pass;
    }
  }

  /// Kills last, by the work that they lose. Before them, unfunded, idle and resumable runs first.
  /// Then those no wider than the job, those next to free GPUs, and the widest, so that few are
  /// needed.
  [[nodiscard]] static sort_key victim_key(const facts& view, const job_record& job,
                                           const run_record& run);

 private:
  static bool take(auto& cycle, const job_record& job, const room* found) {
    const auto why = [&](const run_record& run) { return cycle.displaces(job, run); };
    return found != nullptr &&
           cycle.enact([&](auto& change) { return clear_room(cycle, change, job, *found, why); });
  }

  static bool kill_for(auto& cycle, const job_record& job) {
    const auto yields = [&](const run_record& run) {
      return cycle.displaces(job, run) != cause::none &&
             !(detail::is_fragile(cycle, run) && detail::is_own(cycle, job, run));
    };
    if (cycle.runs(run_state::exposed).empty() || !detail::find_victims(cycle, job, yields))
      return false;
    if (detail::may_clear_unharmed(cycle, job, cycle.now() + detail::forbearance(job), yields))
      return false;
    return take(cycle, job, detail::find_least_loss(cycle, job, yields));
  }

  /// One field that orders by `first`, and then by a number of GPUs.
  [[nodiscard]] static double then(int first, int gpus) {
    return first * (max_cluster_gpus + 1.0) + gpus;
  }

  /// From 0 for the first account in the queue to almost 1 for the last.
  [[nodiscard]] static double lateness(const facts& view, account_id leaf) {
    double late = 0;
    for (account_id at = leaf; at != account_id::root; at = view.accounts().parent(at)) {
      const std::size_t siblings = view.accounts().children(view.accounts().parent(at)).size();
      late = (static_cast<double>(view.rank_of(at)) + late) / static_cast<double>(siblings);
    }
    return late;
  }
};

namespace detail {
template <>
struct shortcuts<preempt> {
  static constexpr bool reads_terms_as_span = true;
  static constexpr bool prefers_cheapest = true;
};
}  // namespace detail

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON sort_key preempt::victim_key(const facts& view, const job_record& job,
                                          const run_record& run) {
  const job_record& holder = view[run.job];
  const int beside = std::popcount(view.free_on(run.gpus.begin()->node));
  const int gained = std::min(run.width + beside, job.size.gpus);
  if (detail::is_fragile(view, run)) {
    return {HUGE_VAL, detail::work_at_stake(view, run) / gained, -lateness(view, run.account)};
  }
  const int dearness = (run.is_funded() ? 8 : 0) + (holder.is_funded() ? 4 : 0) +
                       (run.idle ? 0 : 2) + (holder.resumable ? 0 : 1);
  return {then(dearness, std::max(0, run.width - job.size.gpus)), then(-gained, run.width),
          -lateness(view, run.account),
          static_cast<double>(run.is_funded() ? run.safe_until.count() : 0)};
}
#endif

}  // namespace allot
