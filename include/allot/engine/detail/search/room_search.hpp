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
      if (Engine::takes_tightest && limited_ && fit_tightest() && place_in_fitted(&job_))
        return least_stranding();
      if (place_in(nodes.open(), &job_)) return least_stranding();
      if (nodes.free_gpus() == nodes.open().count()) return nullptr;
      if (limited_) return fit_claimed() && place_in_fitted(&job_) ? least_stranding() : nullptr;
    }
    reset(false);
    filter_all();
    return place_in(pool(), &job_) ? least_stranding() : nullptr;
  }

  /// Offers an exposed run if the job could use its GPUs within the grace, and `yields` agrees.
  void weigh_exposed(const run_record& run, auto&& yields) {
    if (run.state == run_state::exposed)
      weigh(run, true, [&] { return yields(run) ? state_.now() : never; });
  }

  /// Offers a run that has no notice at the time that `clears` gives it, unless that is `never`.
  void weigh_for_later(const run_record& run, auto&& clears) {
    if (run.state == run_state::exposed || run.state == run_state::safe)
      weigh(run, false, [&] { return clears(run); });
  }

  /// Offers the runs on a node at the times that `clears` gives them, if those that go would leave
  /// the job enough of it. Only exposed ones are asked about if it must be `soon`.
  void weigh_node(node_id node, bool soon, auto&& clears) {
    const node_table::node_state& its = state_.nodes()[node];
    if ((soon && std::popcount(its.reclaimable()) < least_part_) || !is_new(node)) return;
    gpu_mask open = accepts(node) ? usable(node) & (soon ? its.reclaimable() : all_gpus) : 0;
    buffer<candidate>& going = work_.on_node;
    going.clear();
    for (gpu_mask left = open & its.held & ~its.leaving; left != 0;) {
      if (std::popcount(open) < least_part_) return;
      const run_record& run = state_.held.holder({node, left});
      const gpu_mask gpus = run.gpus.on(node);
      left &= ~gpus;
      if (is_offered(run)) continue;
      const instant time = run.state == run_state::late ? never : clears(run);
      if (time < never) going.push_back({time, run.sequence, run.handle});
      open &= time < never ? all_gpus : ~gpus;
    }
    if (going.empty() || std::popcount(open) < least_part_ || !allows(node)) return;
    for (const candidate& next : going) offer(state_.held[next.run], next.clears);
  }

  void weigh_exposed_on(node_id node, auto&& yields) {
    weigh_node(node, true,
               [&](const run_record& run) { return yields(run) ? state_.now() : never; });
  }

  /// Offers an exposed run that `yields` accepts. If the job could not use it alone, that is with
  /// the others on its nodes, and only if those are enough.
  void weigh_victim(const exposed_run& listed, auto&& yields) {
    if (least_part_ == 1) {
      if (!listed.node || is_of_use({*listed.node, all_gpus}, true))
        weigh_exposed(state_.held[listed.run], yields);
    } else if (listed.node) {
      weigh_exposed_on(*listed.node, yields);
    } else {
      for (const slice& part : state_.held[listed.run].gpus) weigh_exposed_on(part.node, yields);
    }
  }

  /// Whether there is a room, and enough runs have been offered for it, of so many that were `met`.
  [[nodiscard]] bool has_enough(std::size_t met) {
    return Engine::takes_cheapest && (candidates() >= enough || met >= 4 * enough) &&
           candidates() >= std::max<std::size_t>(1, 2 * searched_with_.value_or(0)) &&
           best() != nullptr;
  }

  /// Whether there is a room that runs which clear at `next` or later could not better, or by too
  /// little to weigh them all.
  [[nodiscard]] bool has_soonest(instant next) {
    if (candidates() == 0 || has_too_few()) return false;
    if (candidates() >= 2 * searched_with_.value_or(0)) best();
    if (found_ == nullptr || found_->clear_at < next) return found_ != nullptr;
    const bool is_tied = found_->clear_at <= std::max(next, state_.now() + job_.protection.grace);
    return is_tied && (work_.at_once.empty() ? candidates() >= enough / 4
                                             : Engine::takes_cheapest && candidates() >= enough);
  }

  /// The best room with the runs offered so far, or null.
  const room* best() {
    if (std::exchange(searched_with_, candidates()) != candidates()) found_ = find();
    return found_;
  }

  /// The same for a job that is known to have no block of free GPUs.
  const room* best_with_victims() { return has_only_free() ? nullptr : best(); }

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

  /// A search may choose among this many runs, though others would do too.
  static constexpr std::size_t enough = 48;

  void weigh(const run_record& run, bool soon, auto clears) {
    const auto is_of_use = [&](slice part) { return search_pool::is_of_use(part, soon); };
    if (std::ranges::none_of(run.gpus, is_of_use) || is_offered(run)) return;
    const instant time = clears();
    const auto will_do = [&](slice part) { return is_of_use(part) && allows(part.node); };
    if (time < never && (!filtered_ || std::ranges::any_of(run.gpus, will_do))) offer(run, time);
  }

  [[nodiscard]] bool allows(node_id node) const {
    if (!filtered_) return true;
    if (inside_ != nullptr && inside_->gpus.on(node) == 0) return false;
    if (engine().view().allows(job_, node)) return true;
    work_.trace.note_denial(node);
    return false;
  }

  /// Nodes that have too few GPUs to be of use need not be asked about.
  void filter_all() {
    if (!filtered_) return;
    pool().each_node([&](node_id node) {
      if (std::popcount(pool()[node]) >= least_part_ && accepts(node) && !allows(node))
        set(node, 0);
    });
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
  const room* found_ = nullptr;
  /// The number of candidates when that was last looked for.
  std::optional<std::size_t> searched_with_;
};

/// The block that clears soonest outside other jobs' claims, and in time for services' claims and
/// bookings; or null. `weigh` shows a search the runs.
template <class Engine>
[[nodiscard]] const room* soonest_room(Engine& engine, const job_record& job, auto weigh) {
  const booking_table& bookings = engine.bookings;
  if (!job.has_claim() && bookings.visited_by(job, engine.accounts) == nullptr &&
      !engine.place(engine.nodes().unreserved(), job.size, engine.work.found)) {
    return nullptr;
  }
  // Further ahead than this, no promise that is made now could be in the way.
  const instant last_opening = engine.now() + longest_time_limit + longest_min_runtime;
  for (instant from = engine.now();;) {
    room_search search{engine, job, from + job.span(), purpose::reservation};
    search.start_from(from);
    weigh(search);
    if (search.best() != nullptr) {
      room& found = engine.work.room;
      const block& gpus = found.to_clear();
      found.clear_at =
          std::max(found.clear_at, bookings.last_reopening(job, gpus, from, engine.accounts));
      const instant until = found.clear_at + job.span();
      if (!engine.is_claimed(job, gpus, true, engine.now(), until) &&
          !bookings.bars(job, gpus, found.clear_at, until, engine.accounts))
        return &found;
      if (std::exchange(from, std::max(from, found.clear_at)) < found.clear_at) continue;
    }
    if (from = bookings.next_reopening(job, from, engine.accounts); from > last_opening)
      return nullptr;
  }
}

}  // namespace allot::detail
