#pragma once

#include <allot/policy/time_slice.hpp>
#include <allot/testing/detail/findings.hpp>
#include <allot/testing/detail/site_rules.hpp>
#include <map>

namespace allot::testing::detail {

/// Judges each victim as it gets notice, while ranks and claims are still those that chose it.
struct victim_watch {
  /// Null while the scheduler is not deciding, since `explain` runs a copy forward.
  findings* found = nullptr;
  /// How long a job must wait for a block that needs no kill.
  duration forbearance{};
  /// Whether to look for better choices, which a user's policy might have ruled out.
  bool second_guesses = false;
  /// The latest start of each job that held a reservation when the decision began.
  std::map<job_handle, instant> promised{};

  void judge(const auto& view, const run_record& victim) const {
    const job_record& holder = view[victim.job];
    found->check(promise::fresh_run, victim.started < view.now(), view.now(), holder.id);
    if (!holder.interrupted.for_job) return;
    const job_record& job = *view.find(*holder.interrupted.for_job);
    const bool has_choice = second_guesses && view.booking_for(job) == nullptr;
    if (has_choice) {
      const auto leaves_too = [&](const run_record& run) {
        return run.state == run_state::leaving && run.handle != victim.handle;
      };
      found->check(promise::fewest_victims, !fits(view, job, leaves_too), view.now(), holder.id);
    }
    // One that overruns its limit yields at the time that others were promised.
    if (!loses_work(view, victim) || holder.limit.protects()) return;
    if (!view.user(job).empty()) {
      found->check(promise::own_work, holder.account != job.account || holder.user != job.user,
                   view.now(), holder.id);
    }
    if (has_choice) {
      const auto harmless = [&](const run_record& run) { return clears_unharmed(view, job, run); };
      found->check(promise::last_resort, !fits(view, job, harmless), view.now(), holder.id);
    }
  }

 private:
  [[nodiscard]] static bool loses_work(const facts& view, const run_record& run) {
    return run.is_funded() && !view[run.job].resumable;
  }

  [[nodiscard]] bool clears_unharmed(const auto& view, const job_record& job,
                                     const run_record& run) const {
    const bool ends_by_itself = run.state == run_state::safe && view[run.job].limit.protects();
    if (run.state == run_state::late || (loses_work(view, run) && !ends_by_itself)) return false;
    const instant clears = std::max(view.now(), run.safe_until) + run.grace;
    if (promised.contains(job.handle) && clears > promised.at(job.handle)) return false;
    return view.displaces(job, run) != cause::none && clears < view.now() + forbearance;
  }

  /// Whether a node surely has the CPUs and memory for the job, and no booking.
  [[nodiscard]] static bool is_plain(const facts& view, const job_record& job, slice offered,
                                     auto goes) {
    for (const timeline::entry& claim : view.timeline().on(offered.node)) {
      if (claim.claim == claim_handle::booking || (claim.claim != job.claim && job.per_gpu.any()))
        return false;
    }
    const int gpus = std::min(std::popcount(offered.gpus), job.size.piece());
    return has_room(view, job, offered.node, gpus, [&](const run_record& run) {
      return !goes(run) || (run.gpus.on(offered.node) & offered.gpus) == 0;
    });
  }

  /// Whether the job fits on free GPUs and those of the runs that `goes` accepts, outside the
  /// claims of others.
  [[nodiscard]] static bool fits(const auto& view, const job_record& job, auto goes) {
    gpu_pool pool{view.cluster()};
    view.each_run([&](const run_record& run) {
      if (goes(run)) pool.add(run.gpus);
    });
    for (node_id node = 0; node < pool.nodes(); ++node) {
      const gpu_mask gpus = (pool[node] | view.free_on(node)) & view.healthy_on(node);
      // Observers hear of a notice before its hand-over, so a filter's books are not yet true.
      const bool allowed =
          !view.is_filtered(job) || (job.has_claim() && view[job.claim].gpus.on(node) != 0);
      pool.set(node, allowed && is_plain(view, job, {node, gpus}, goes) ? gpus : 0);
    }
    for (const claim_kind kind : {claim_kind::reservation, claim_kind::hand_over}) {
      for (const claim_handle claim : view.claims(kind)) {
        if (claim != job.claim) pool.remove(view[claim].to_clear());
      }
    }
    block gpus;
    return view.place(pool, job.size, gpus);
  }
};

/// Puts a `victim_watch` inside a composition. It changes no decision.
struct notice_tap {
  using roles = allot::roles<role::observer<event::noticed>>;

  const victim_watch* watch = nullptr;

  void observe(const event::noticed& what, no_state& /*own*/, const auto& view) const {
    if (watch != nullptr && watch->found != nullptr) watch->judge(view, what.run);
  }
};

}  // namespace allot::testing::detail
