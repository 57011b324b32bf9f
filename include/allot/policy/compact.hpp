#pragma once

#include <allot/policy/preempt.hpp>

namespace allot {

/// When enough GPUs are free but scattered, moves resumable runs that are past their protection to
/// make a block, if each has a place to go.
struct compact {
  using roles = allot::roles<role::remedy>;
  static constexpr bool reads_only_shapes = true;

  struct state {
    detail::buffer<run_handle> moving{};
    /// Runs that were found to have nowhere to go.
    detail::buffer<run_handle> stuck{};
  };
  static constexpr snapshot_section section = not_saved;

  static bool remedy(auto& cycle, const job_record& job) {
    if (!job.is_funded() || job.size.gpus == 1 || cycle.free_gpus() < job.size.gpus) return false;
    state& own = state_of<compact>(cycle);
    own.stuck.clear();
    const auto movable = [&](const run_record& run) {
      return run.width < job.size.gpus && cycle[run.job].resumable &&
             std::count(own.stuck.begin(), own.stuck.end(), run.handle) == 0;
    };
    while (own.stuck.size() < attempts) {
      const room* found = detail::find_room_nearby(cycle, job, movable);
      if (found == nullptr) return false;
      const std::size_t known = own.stuck.size();
      if (cycle.enact([&](auto& change) { return move_out(cycle, change, job, *found, own); }))
        return true;
      if (own.stuck.size() == known) return false;
    }
    return false;
  }

 private:
  static constexpr std::size_t attempts = 3;

  static void list_widest_first(const facts& view, const room& found, state& own) {
    own.moving.clear();
    for (const run_handle victim : found.victims) {
      own.moving.insert_sorted(victim, [&](run_handle left, run_handle right) {
        return std::pair{view[right].width, view[left].sequence} <
               std::pair{view[left].width, view[right].sequence};
      });
    }
  }

  static bool move_out(auto& cycle, auto& change, const job_record& job, const room& found,
                       state& own) {
    const auto why = [](const run_record& /*run*/) { return cause::compaction; };
    if (!clear_room(cycle, change, job, found, why)) return false;
    list_widest_first(cycle, found, own);
    for (const run_handle victim : own.moving) {
      if (!rehouse(cycle, change, cycle[cycle[victim].job])) {
        own.stuck.push_back(victim);
        return false;
      }
    }
    return true;
  }

  /// Holds a new place for a moved job: funded if it may be, else on loan.
  static bool rehouse(auto& cycle, auto& change, const job_record& moved) {
    const std::optional<refusal> refused = cycle.refusal_for(moved);
    if (refused && !refused->may_borrow) return false;
    const duration grace = moved.protection.grace;
    if (const block* place = refused ? nullptr : cycle.find_free(moved, grace)) {
      return change.hand_over(moved, *place);
    }
    const block* place = cycle.find_loan(moved, grace);
    return place != nullptr && change.hand_over(moved, *place, false);
  }
};

namespace detail {
template <>
struct shortcuts<compact> {
  static constexpr bool reads_terms_as_span = true;
};
}  // namespace detail

}  // namespace allot
