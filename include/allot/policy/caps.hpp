#pragma once

#include <allot/policy/detail/beside_planner.hpp>
#include <allot/policy/detail/cap_books.hpp>
#include <allot/policy/shares.hpp>

namespace allot {

/// Enforces each budget's `cap_gpu_hours`. A funded run is granted only if used + promised + its
/// own promise fits under every cap above it, and leaves room for the job that is first in line
/// there. At a cap, runs get notice as their protection ends. Under `horizon` nothing stops a run,
/// so its promise is its whole limit or estimate.
struct caps {
  using roles = allot::roles<role::setup, role::admission, role::booking_admission, role::gate,
                             role::filter, role::bounds, role::guarantor, role::upkeep,
                             role::follow_up, role::observer<event::account_added>>;
  using needs = allot::needs<shares, ledger>;
  static constexpr bool reads_only_shapes = true;

  using state = detail::caps_state;
  static constexpr snapshot_section section = not_saved;

  template <class Cycle>
  static void set_up(Cycle& cycle) {
    state& own = state_of<caps>(cycle);
    own.reset(cycle.cluster());
    own.whole_runs = detail::plans_under_budgets<Cycle>;
    for (std::size_t at = 1; at < cycle.accounts().size(); ++at) {
      observe(event::account_added{static_cast<account_id>(at)}, own, cycle);
    }
  }

  static void observe(const event::account_added& what, state& own, const auto& view) {
    if (!state_of<shares>(view).cap(what.account)) return;
    own.capped.push_back(what.account);
    own.first_in_line.ensure(what.account);
    own.spared.ensure(what.account);
  }

  static status admit(const auto& view, const application& job) {
    if (state_of<shares>(view).open()) return {};
    return books(view).admit(job, least_rate(view, job));
  }

  static status admit_booking(const auto& view, const booking& wanted) {
    return books(view).booked().admit(wanted);
  }

  /// A job with a claim has been promised its time already.
  [[nodiscard]] static bool honours_claim(const auto& /*view*/, const job_record& /*job*/) {
    return true;
  }

  [[nodiscard]] static std::optional<refusal> refuse(const auto& view, const job_record& job) {
    if (state_of<caps>(view).capped.empty() || !job.is_funded() || job.has_claim())
      return std::nullopt;
    const cap_books sums = books(view);
    return sums.over_cap(
        job, view.is_extension(job) ? sums.extension_gpu_hours(job) : least_gpu_hours(view, job));
  }

  /// Where nodes differ in cost, the dearer ones may break a cap that the cheapest would not.
  [[nodiscard]] static bool narrows(const auto& view, const job_record& job) {
    const state& own = state_of<caps>(view);
    return own.prices.costs_differ() && !own.capped.empty() && job.is_funded() && !job.is_service();
  }

  [[nodiscard]] static bool allows(const auto& view, const job_record& job, node_id node) {
    return !narrows(view, job) || books(view).affords(job, node);
  }

  static void upkeep(auto& cycle) {
    state& own = state_of<caps>(cycle);
    if (own.capped.empty()) return;
    for (const account_id account : own.capped) {
      own.first_in_line[account].reset();
      own.spared[account] = 0;
      stop_at_cap(cycle, account);
    }
    books(cycle).spare_fragile_runs(own.spared);
    if (is_degraded(cycle)) note_health(cycle, own.healthy);
    // Children first, so that a job which a lower cap holds back keeps no room under a higher one.
    for (std::size_t at = own.capped.size(); at-- > 0;) {
      const job_record* first = nullptr;
      find_first(cycle, own.capped[at], own.capped[at], first);
      if (first == nullptr) continue;
      own.first_in_line[own.capped[at]] = {first->id, least_rate(cycle, *first)};
      stop_for(cycle, own.capped[at], *first);
    }
  }

  /// Each grant brings nearer the moment at which unprotected runs have used what is left.
  static void follow_up(auto& cycle) {
    for (const account_id account : state_of<caps>(cycle).capped) {
      cycle.wake_at(stop_at_cap(cycle, account));
    }
  }

 private:
  friend struct detail::shortcuts<caps>;
  using cap_books = detail::cap_books;

  [[nodiscard]] static cap_books books(const auto& view) {
    return {view, state_of<caps>(view), state_of<shares>(view), state_of<ledger>(view).books};
  }

  [[nodiscard]] static std::int64_t least_rate(const auto& view, const auto& job) {
    return state_of<caps>(view).prices.least_rate(view, job);
  }

  [[nodiscard]] static double least_gpu_hours(const auto& view, const job_record& job) {
    return books(view).gpu_hours(least_rate(view, job), job);
  }

  /// Gives notice if the account is at its cap. Otherwise, returns when it will be.
  static instant stop_at_cap(auto& cycle, account_id account) {
    if (const instant time = books(cycle).reaches_cap_at(account); time > cycle.now()) return time;
    cycle.preempt_each(cause::cap, [&](const run_record& run) {
      return run.is_funded() && cycle.accounts().within(run.account, account) &&
             !books(cycle).booked().is_prepaid(run, account);
    });
    return never;
  }

  /// Unprotected runs could use each hour as the window gave it back. So those that the first job
  /// may displace, and that can save, reach the cap sooner by the room that it needs.
  static void stop_for(auto& cycle, account_id account, const job_record& first) {
    if (state_of<ledger>(cycle).books.unprotected_rate(account) == 0) return;
    const cap_books sums = books(cycle);
    if (sums.fits(account, sums.standing(account) + least_gpu_hours(cycle, first))) return;
    cycle.preempt_each(cause::cap, [&](const run_record& run) {
      return run.is_funded() && cycle.accounts().within(run.account, account) &&
             !sums.booked().is_prepaid(run, account) && cycle[run.job].resumable &&
             cycle.displaces(first, run) != cause::none;
    });
  }

  [[nodiscard]] static bool is_degraded(const facts& view) {
    return view.healthy_gpus() < view.cluster().gpus();
  }

  static void note_health(const facts& view, gpu_pool& healthy) {
    if (healthy.nodes() != view.cluster().size()) healthy = gpu_pool{view.cluster()};
    for (node_id node = 0; node < healthy.nodes(); ++node) {
      if (healthy[node] != view.healthy_on(node)) healthy.set(node, view.healthy_on(node));
    }
  }

  /// Room for a whole run could be most of a cap, which a job that services keep out must not hold.
  [[nodiscard]] static bool fits_beside_replicas(const facts& view, const job_record& job) {
    int left = view.healthy_gpus();
    for (const run_handle run : view.runs(run_state::safe))
      left -= view[run].is_replica() ? view[run].width : 0;
    return job.size.gpus <= left;
  }

  /// Finds the first job at or below `account` that only the cap of `capped` could keep waiting.
  static void find_first(const auto& view, account_id capped, account_id account,
                         const job_record*& first) {
    const detail::job_queue& queue = detail::state_behind(view).queue;
    const auto consider = [&](const job_record& job) {
      if (!job.is_funded() || job.has_claim() || (first && view.goes_before(*first, job))) return;
      // The cap may have been lowered since the job was admitted.
      const double needed = least_gpu_hours(view, job);
      if (!books(view).fits(capped, needed)) return;
      if (is_degraded(view) && !detail::could_place(view, state_of<caps>(view).healthy, job))
        return;
      if (state_of<caps>(view).whole_runs && !fits_beside_replicas(view, job)) return;
      const std::optional<refusal> refused = view.template refusal_besides<caps>(job);
      if ((!refused || refused->may_borrow) && !books(view).over_cap(job, needed, capped))
        first = &job;
    };
    for (const account_id child : queue.accounts().ranks().children(account)) {
      find_first(view, capped, child, first);
      if (first != nullptr && queue.ranks_accounts()) return;
    }
    if (!queue.ranks_accounts()) return view.each_first_of(account, consider);
    for (const auto& next : queue[account].order) {
      if (const job_record& job = view[queue[next.lane].first]; !job.is_running()) consider(job);
      if (first != nullptr) return;
    }
  }
};

namespace detail {
template <>
inline constexpr bool comes_with_shares<caps> = true;

template <>
struct shortcuts<caps> {
  static std::optional<detail::allowance> allowance(const auto& view, const job_record& job,
                                                    const refusal& refused) {
    if (refused.why != cause::cap) return std::nullopt;
    return caps::books(view).allowance_after(job, refused.account);
  }

  /// Whether a cap refuses the job by itself. The room that is kept for others is not known until
  /// `caps` has had its upkeep, since no snapshot has it.
  static bool refuses_alone(const auto& view, const job_record& job) {
    cap_books sums = caps::books(view);
    sums.keeps_room = false;
    return !job.has_claim() && sums.over_cap(job, caps::least_gpu_hours(view, job));
  }
};
}  // namespace detail

}  // namespace allot
