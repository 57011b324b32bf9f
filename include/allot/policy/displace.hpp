#pragma once

#include <allot/policy.hpp>

namespace allot {

/// Who may take an unprotected run's GPUs under the time-slice contract: any funded job if the run
/// is unfunded; else a better-ranked account, or a higher priority or a short job in its own.
/// A run that has outlived its claim to be short also yields to the long jobs that it overtook.
struct displace {
  using roles =
      allot::roles<role::setup, role::displacement, role::observer<event::protection_ended>>;
  static constexpr bool reads_only_shapes = true;

  /// Equal jobs of one account also take turns.
  bool rotate = false;

  /// When a run of each account last outlived its protection.
  using state = detail::table<account_id, instant>;
  static constexpr snapshot_section section{"allot.displace"};

  static void observe(const event::protection_ended& what, state& own, const auto& view) {
    if (what.run.state == run_state::exposed) own.ensure(what.run.account) = view.now();
  }

  void set_up(auto& cycle) const {
    if (rotate) cycle.tick_every(std::chrono::minutes{5});
  }

  [[nodiscard]] cause displaces(const auto& view, const job_record& job,
                                const run_record& run) const {
    if (!job.is_funded()) return cause::none;
    if (!run.is_funded()) return cause::unfunded;
    if (run.account != job.account) {
      return view.ranks_before(job.account, run.account) ? cause::fair_share : cause::none;
    }
    const job_record& holder = view[run.job];
    if (job.priority != holder.priority) {
      return job.priority > holder.priority ? cause::priority : cause::none;
    }
    if (job.is_short() && !holder.is_short()) return cause::short_job;
    if (was_overtaken(job, holder)) return cause::queue_order;
    const bool turns = rotate && holder.resumable && has_its_turn(view, job, holder);
    return turns ? cause::rotation : cause::none;
  }

 private:
  /// Otherwise the label would buy a long job the place for all of its life.
  [[nodiscard]] static bool was_overtaken(const job_record& job, const job_record& holder) {
    return holder.min_runtime <= short_runtime && holder.resumable && !holder.is_short() &&
           job.min_runtime > short_runtime && job.since < holder.since;
  }

  /// A job that was just rotated out waits a turn. Otherwise it would push out the next expired
  /// run at once, and that one the next.
  [[nodiscard]] static bool has_its_turn(const auto& view, const job_record& job,
                                         const job_record& holder) {
    const state& expiries = state_of<displace>(view);
    return job.interrupted.why != cause::rotation ||
           (expiries.has(job.account) && expiries[job.account] > job.since) ||
           view.last_tick() - job.since >= holder.min_runtime;
  }
};

namespace detail {
template <>
struct shortcuts<displace> {
  static constexpr bool reads_terms_as_span = true;

  static bool may_displace_own(const displace& policy, const job_record& job,
                               const weakest_terms& weakest) {
    if (job.priority != weakest.priority) return job.priority > weakest.priority;
    return policy.rotate || job.is_short() || weakest.min_runtime <= short_runtime;
  }
};
}  // namespace detail

}  // namespace allot
