#pragma once

#include <allot/engine/detail/search/search_pool.hpp>
#include <allot/engine/roles.hpp>

namespace allot::detail {

/// Finds a block for one job among free GPUs and those of runs that could be preempted.
///
/// Runs join a pool one at a time, soonest and cheapest first, until the placer succeeds. Then each
/// victim that the job can do without is given back.
template <class Engine>
class room_search : public search_pool {
 public:
  room_search(Engine& engine, const job_record& job, instant needed_until,
              purpose aim = purpose::start)
      : search_pool{engine, job, needed_until, aim, engine.least_part(job.size)},
        filtered_{inside_ != nullptr || engine.is_filtered(job)} {}

  /// A block of free GPUs, on unclaimed ones if possible; or null.
  const block* find_free() {
    const node_table& nodes = state_.nodes();
    if (job_.size.gpus > nodes.free_gpus()) return nullptr;
    if (!filtered_) {
      if (place_in(nodes.open(), &job_)) return least_stranding();
      if (nodes.free_gpus() == nodes.open().count()) return nullptr;
      if (limited_) return fit_claimed() && place_in_fitted(&job_) ? least_stranding() : nullptr;
    }
    reset(false);
    filter_all();
    return place_in(pool(), &job_) ? least_stranding() : nullptr;
  }

  /// Takes from `runs` up to the first whose GPUs the job could use, and returns that; or null.
  const run_record* next_candidate(std::span<const run_handle>& runs, bool soon) const {
    const auto will_do = [&](slice part) { return is_of_use(part, soon) && allows(part.node); };
    const run_record* run = next_of_use(runs, soon);
    while (filtered_ && run && std::ranges::none_of(run->gpus, will_do))
      run = next_of_use(runs, soon);
    return run;
  }

  /// The best room, or null.
  const room* find() {
    if (has_too_few()) return nullptr;
    // GPUs that lack CPUs stay free, so this is common, and free ones are far cheaper to search.
    if (limited_ && has_only_free() && find_free() == nullptr) return nullptr;
    reset(true);
    add_all(work_.at_once);
    filter_all();
    if (place()) {
      choose_victims();
      return finish({});
    }
    const std::span<const candidate> taken = add_until_placed(work_.later);
    if (taken.empty()) return nullptr;
    list_victims();
    return finish(taken.front().clears);
  }

 private:
  [[nodiscard]] const Engine& engine() const { return static_cast<const Engine&>(state_); }

  [[nodiscard]] bool allows(node_id node) const {
    if (!filtered_) return true;
    return (inside_ == nullptr || inside_->gpus.on(node) != 0) &&
           engine().view().allows(job_, node);
  }

  void filter_all() {
    for (node_id node = 0; filtered_ && node < pool().nodes(); ++node) {
      if (pool()[node] != 0 && !allows(node)) set(node, 0);
    }
  }

  void add_allowed(run_handle run) {
    add(state_.held[run].gpus);
    for (const slice& part : state_.held[run].gpus) {
      if (!allows(part.node)) set(part.node, 0);
    }
  }

  /// Asks the placers for a block in `gpus`, for `starter` if the job would start at once.
  bool place_in(const gpu_pool& gpus, const job_record* starter = nullptr) {
    // CPUs and memory can only take away from what the GPUs allow, and cost more to look at.
    if (!engine().place(gpus, job_.size, work_.found, limited_ ? nullptr : starter)) return false;
    work_.trace.note_gpus();
    if (limited_) fit_all(gpus);
    return place_in_fitted(starter);
  }

  bool place_in_fitted(const job_record* starter) {
    if (limited_ && !engine().place(work_.fitted.gpus(), job_.size, work_.found, starter))
      return false;
    work_.trace.note_block();
    return true;
  }

  /// Moves the block that was found to where the placers allow and it strands the fewest GPUs.
  const block* least_stranding() {
    while (limited_ && prefer_next(work_.found)) {
      if (!engine().place(work_.preferred.gpus(), job_.size, work_.better, &job_)) continue;
      work_.found = work_.better;
      break;
    }
    return &work_.found;
  }

  /// Leaves the last good block in place if there is none.
  bool place() {
    if (!place_in(pool())) return false;
    work_.room.gpus = work_.found;
    return true;
  }

  /// Returns the runs that joined the pool, the last first; none if they were not enough.
  std::span<const candidate> add_until_placed(buffer<candidate>& all) {
    for (std::size_t left = all.size(); left > 0; --left) {
      add_allowed(take_best(all, left).run);
      if (place()) return {all.begin() + left - 1, all.end()};
    }
    return {};
  }

  /// The job fits if all the exposed runs go. This finds the cheapest of them that will do.
  void choose_victims() {
    reset(true);
    filter_all();
    if (place()) return list_victims();
    std::uint32_t row = 0;
    for (candidate& next : work_.at_once) {
      next.row = row++;
      const auto keys = engine().victim_keys(job_, state_.held[next.run]);
      work_.victim_keys.set(next.row, keys, 0, -static_cast<double>(next.sequence));
    }
    const std::span<const candidate> taken = add_until_placed(work_.at_once);
    list_victims();
    // The last run added was needed, or the search would have ended before it.
    if (work_.room.victims.size() > 1 && !taken.empty()) give_back_needless(taken.subspan(1));
  }

  void give_back_needless(std::span<const candidate> dearest_first) {
    reset(true);
    for (const run_handle run : work_.room.victims) add(state_.held[run].gpus);
    filter_all();
    for (const candidate& next : dearest_first) {
      if (pool().count() == job_.size.gpus) break;
      if (!is_victim(next.run)) continue;
      remove(state_.held[next.run].gpus);
      if (!place()) add_allowed(next.run);
    }
    list_victims();
  }

  bool filtered_;
};

}  // namespace allot::detail
