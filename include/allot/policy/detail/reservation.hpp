#pragma once

#include <allot/policy/preempt.hpp>

namespace allot::detail {

/// Which block a job reserves, and how it comes to start there.
class reservation {
 public:
  /// Reserves a block, or moves the job's reservation to a better one. Returns whether it did.
  ///
  /// A block that needs a kill counts as clearing later by the job's forbearance. The job is told
  /// that later time, so that it can still move to a block that turns out to need none.
  ///
  /// A job that has a reservation, or will look again out of turn, need only look briefly.
  static bool make(auto& cycle, const job_record& job, bool out_of_turn, bool is_brief = false) {
    const duration forbearance = detail::forbearance(job);
    search terms{.out_of_turn = out_of_turn, .is_brief = is_brief || job.has_claim()};
    if (job.has_claim()) {
      const claim_record& held = cycle[job.claim];
      terms.before = would_kill(cycle, held.to_clear()) ? held.promised_by : held.from;
    }
    const room* found = find_block(cycle, job, terms);
    const instant harmless = found != nullptr ? found->clear_at : terms.before;
    if (terms.spared && harmless > cycle.now() + forbearance) {
      search lethal{harmless == never ? never : harmless - forbearance, out_of_turn, true, false,
                    terms.is_brief};
      if (const room* sooner = find_block(cycle, job, lethal)) {
        return hold(cycle, job, *sooner, forbearance);
      }
      found = find_block(cycle, job, terms);
    }
    return found != nullptr && hold(cycle, job, *found);
  }

  /// Reserves the block that clears soonest with no kill, whoever holds it and however they rank.
  static bool make_over_all(auto& cycle, const job_record& job) {
    search terms{.over_all = true};
    const room* found = find_block(cycle, job, terms);
    return found != nullptr && hold(cycle, job, *found);
  }

  /// Brings a reservation forward as its runs end, and gives notice once none is protected.
  static void settle(auto& cycle, const job_record& job) {
    const claim_record& claim = cycle[job.claim];
    cycle.tighten(claim, cycle.clears_at(claim.to_clear(), claim.from));
    if (!cycle.is_shielded(claim.to_clear())) take_up(cycle, job);
  }

 private:
  [[nodiscard]] static bool may_take(const auto& view, const job_record& job, const run_record& run,
                                     bool out_of_turn) {
    // Waiting for a run to end takes nothing from it.
    if (run.state == run_state::safe && view[run.job].limit.protects()) return true;
    const bool narrower = run.width < job.size.gpus;
    if (run.account != job.account) {
      return (out_of_turn && narrower) || !run.is_funded() ||
             !view.ranks_before(run.account, job.account);
    }
    return (narrower && view[run.job].priority == job.priority) ||
           view.displaces(job, run) != cause::none;
  }

  [[nodiscard]] static bool would_kill(const facts& view, const block& gpus) {
    bool kills = false;
    view.each_holder(gpus, [&](const run_record& run) { kills |= detail::needs_kill(view, run); });
    return kills;
  }

  static constexpr std::size_t brief = 32;

  struct search {
    /// The block must clear before this.
    instant before = never;
    bool out_of_turn = false;
    bool may_kill = false;
    bool over_all = false;
    /// It gives up after the first few nodes to clear.
    bool is_brief = false;
    /// Set if a run was left out only because it would be killed.
    bool spared = false;
  };

  static const room* find_block(auto& cycle, const job_record& job, search& terms) {
    const room* found = find_soonest(
        cycle, job, clearing_by::protection, terms.before,
        terms.is_brief ? brief + static_cast<std::size_t>(job.size.gpus) : SIZE_MAX,
        [&](const run_record& run) {
          const instant clears = run.safe_until == never ? never : cycle.clears_at(run);
          if (clears >= terms.before) return never;
          if (!terms.over_all && !may_take(cycle, job, run, terms.out_of_turn)) return never;
          if (!detail::needs_kill(cycle, run)) return clears;
          if (detail::is_own(cycle, job, run)) return never;
          terms.spared = true;
          return terms.may_kill ? clears : never;
        });
    return found != nullptr && found->clear_at < terms.before ? found : nullptr;
  }

  static bool hold(auto& cycle, const job_record& job, const room& found, duration spare = {}) {
    const bool held = cycle.enact([&](auto& change) {
      const claim_handle made = change.reserve_room(job, found);
      change.promise_by(made, found.clear_at + spare);
      return made != claim_handle::none;
    });
    if (held) settle(cycle, job);
    return held;
  }

  static void take_up(auto& cycle, const job_record& job) {
    const claim_record& claim = cycle[job.claim];
    if (const auto refused = cycle.refusal_for(job); refused && !refused->may_borrow) {
      return cycle.drop(job.claim);
    }
    if (cycle.try_start(job)) return;
    const auto claimed = [&](const run_record& run) { return run.gpus.overlaps(claim.to_clear()); };
    const room* found = nullptr;
    if (would_kill(cycle, claim.to_clear())) {
      const instant last = std::min(claim.promised_by, cycle.now() + detail::forbearance(job));
      search terms{.before = last + duration{1}};
      found = find_block(cycle, job, terms);
      if (found != nullptr && hold(cycle, job, *found)) return;
      const auto yields = [&](const run_record& run) {
        return claimed(run) ||
               (may_take(cycle, job, run, false) && !detail::is_own(cycle, job, run));
      };
      // The next tick looks again, if that is still in time for the promise.
      const instant next_chance = cycle.next_tick() + job.protection.grace;
      const bool can_wait =
          next_chance <= claim.promised_by &&
          (cycle.bookings().empty() || !cycle.is_barred(job, claim.to_clear(), next_chance));
      if (can_wait && detail::may_clear_unharmed(cycle, job, last, yields)) return;
      found = detail::find_least_loss(cycle, job, yields);
    } else {
      found = find_room_on(cycle, job, claim.to_clear());
    }
    const auto why = [&](const run_record& run) {
      const cause reason = cycle.displaces(job, run);
      return reason == cause::rotation ? reason : cause::reservation;
    };
    if (found != nullptr) {
      cycle.enact([&](auto& change) { return clear_room(cycle, change, job, *found, why); });
    } else if (cycle.now() > claim.from) {
      cycle.drop(job.claim, true);
    }
  }
};

}  // namespace allot::detail
