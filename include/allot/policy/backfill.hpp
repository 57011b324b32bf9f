#pragma once

#include <allot/engine/detail/search/bounded_searches.hpp>
#include <allot/policy.hpp>

namespace allot {

/// EASY backfill. The first job claims the block that estimates say will be free soonest, and
/// others may use those GPUs only if they are expected to end before then. It interrupts nobody.
struct backfill {
  using roles =
      allot::roles<role::blockage, role::upkeep, role::observer<event::released, event::submitted>>;

  struct state {
    std::optional<job_id> holder{};
    /// A run has ended, or a job has come that goes first, so the claim is made afresh.
    bool outdated = false;

    void persist(auto& archive) { archive(holder, outdated); }
  };
  static constexpr snapshot_section section{"allot.backfill"};

  static void observe(const event::released& /*what*/, state& own, const auto& /*view*/) {
    own.outdated = true;
  }

  static void observe(const event::submitted& what, state& own, const auto& view) {
    const job_record* holder = holder_in(own, view);
    own.outdated |= holder != nullptr && view.goes_before(what.job, *holder);
  }

  static void upkeep(auto& cycle) {
    state& own = state_of<backfill>(cycle);
    if (std::exchange(own.outdated, false)) give_up(cycle, own);
  }

  static verdict blocked(auto& cycle, const job_record& job) {
    state& own = state_of<backfill>(cycle);
    if (job.has_claim()) return verdict::pass;
    if (give_up(cycle, own)) return verdict::acted;
    const room* found = detail::find_soonest(
        cycle, job, detail::clearing_by::estimate, never, SIZE_MAX, [&](const run_record& run) {
          return run.is_replica() ? never
                                  : std::max(cycle.now(), run.started + cycle[run.job].expected);
        });
    if (found == nullptr) return verdict::pass;
    own.holder = job.id;
    const bool made = cycle.enact(
        [&](auto& change) { return change.reserve_room(job, *found) != claim_handle::none; });
    return made ? verdict::acted : verdict::pass;
  }

 private:
  [[nodiscard]] static const job_record* holder_in(const state& own, const auto& view) {
    const job_record* job = own.holder ? view.find(*own.holder) : nullptr;
    const bool holds =
        job != nullptr && job->has_claim() && view[job->claim].kind == claim_kind::reservation;
    return holds ? job : nullptr;
  }

  static bool give_up(auto& cycle, const state& own) {
    const job_record* holder = holder_in(own, cycle);
    if (holder != nullptr) cycle.drop(holder->claim);
    return holder != nullptr;
  }
};

}  // namespace allot
