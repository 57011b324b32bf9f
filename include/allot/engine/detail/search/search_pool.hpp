#pragma once

#include <allot/engine/detail/search/node_samples.hpp>
#include <allot/engine/detail/search/resource_fit.hpp>
#include <climits>

namespace allot::detail {

enum class purpose {
  start,
  loan,         ///< the run will be unprotected, so forecasts do not bar it
  reservation,  ///< every firm claim bars it, however late
};

/// The GPUs that one search has gathered for a job, and the runs that could join them.
class search_pool {
 public:
  /// GPUs that another's claim needs before `needed_until` are out of bounds. A job that would be
  /// killed when a claim fell due keeps off every firm one.
  search_pool(engine_state& state, const job_record& job, instant needed_until, purpose aim,
              int least_part);

  /// Offers a run as a victim that can be gone by `clears`.
  void offer(const run_record& run, instant clears);

  /// The job would start no sooner, so bookings that are over by then do not bar it.
  void start_from(instant time) { from_ = time; }

 protected:
  /// Whether the node has a model of GPU that the job can use.
  [[nodiscard]] bool accepts(node_id node) const {
    return any_model_ || job_.size.accepts(state_.cluster().layout_of(node).model);
  }

  /// Whether this search weighs the node for the first time.
  [[nodiscard]] bool is_new(node_id node) const {
    return std::exchange(work_.last_weighed[node], work_.searches) != work_.searches;
  }

  [[nodiscard]] bool is_offered(const run_record& run) const {
    return work_.last_offered.has(run.handle) && work_.last_offered[run.handle] == work_.searches;
  }

  [[nodiscard]] std::size_t candidates() const { return work_.at_once.size() + work_.later.size(); }

  [[nodiscard]] const gpu_pool& pool() const { return work_.pool.gpus(); }

  /// Makes the workspace's `fitted` pool those of `gpus`, the open ones or the pool, that the job
  /// has the CPUs and memory for.
  void fit_all(const gpu_pool& gpus);

  /// The same for a sample of the open nodes of the job's best model, if there are many and it
  /// needs only one. Returns whether it did.
  bool fit_tightest();

  /// The same for all the free GPUs that claims leave to the job. Returns false if that is no more
  /// than the open ones.
  bool fit_claimed();

  [[nodiscard]] bool has_too_few() const {
    return job_.size.gpus >
           state_.nodes().free_gpus() + state_.held.gpus_in(run_state::leaving) + offered_;
  }

  /// Whether no run was offered, and none that is leaving has a GPU that the job could use.
  [[nodiscard]] bool has_only_free() const {
    return offered_ == 0 && !any_with_own(state_.nodes().being_freed(), [this](node_id node) {
             return is_of_use({node, state_.nodes()[node].leaving}, true);
           });
  }

  /// The GPUs of a node that claims leave to the job, whoever holds them now.
  [[nodiscard]] gpu_mask usable(node_id id) const {
    const node_table::node_state& node = state_.nodes()[id];
    if (node.claimed == 0) return node.healthy;
    if (exclusive_ && !job_.has_claim() && node.claimed == node.firmly_claimed &&
        state_.bookings.all().empty()) {
      return node.healthy & ~node.claimed;
    }
    if (!unprotected_ && !job_.has_claim() && node.last_claim < std::min(needed_until_, never)) {
      if ((node.claimed & node.reclaimable()) != 0)
        work_.trace.note_claim(node.last_claim, needed_until_);
      return node.healthy & ~node.claimed;
    }
    gpu_mask barred = 0;
    for (const timeline::entry& other : state_.nodes().timeline().on(id)) {
      if (other.claim == claim_handle::booking) {
        work_.trace.note_span();
        return is_booked(id) ? 0 : node.healthy & ~barred;
      }
      const bool due = other.from < needed_until_;
      // Or any claim behind a booking would shut its account's jobs out of it.
      const bool shunned = exclusive_ && !(inside_ && other.from >= inside_->until);
      const bool bars = other.firm ? shunned || due : !unprotected_ && due;
      if (other.claim == job_.claim) continue;
      barred |= bars ? other.gpus : 0;
      if ((other.gpus & node.reclaimable()) != 0 && !(other.firm ? shunned : unprotected_))
        work_.trace.note_claim(other.from, std::max(needed_until_, instant{}));
    }
    return node.healthy & ~barred;
  }

  /// Whether any of these GPUs could be in the job's block: soon, or else at any time.
  [[nodiscard]] bool is_of_use(slice part, bool soon) const {
    const gpu_mask around = soon ? state_.nodes()[part.node].reclaimable() : all_gpus;
    if (std::popcount(around) < least_part_ || !accepts(part.node)) return false;
    const gpu_mask open = around & usable(part.node);
    return (open & part.gpus) != 0 && std::popcount(open) >= least_part_;
  }

  /// Starts again from the free GPUs, and perhaps those whose runs have notice.
  void reset(bool with_leaving);
  void add(const block& gpus);

  void remove(const block& gpus) {
    for (const slice& part : gpus) set(part.node, pool()[part.node] & ~part.gpus);
  }

  void set(node_id node, gpu_mask gpus) {
    work_.pool.set(node, gpus);
    if (fitted_from_ == &pool()) fit({node, gpus});
  }

  /// Leaves in the workspace's `preferred` pool the next nodes of its model that would strand fewer
  /// GPUs than the block `found`, the best first. Returns false if there are no more.
  bool prefer_next(const block& found);

  /// Gathers the GPUs by node first, since indexing them costs more than that.
  void add_all(std::span<const candidate> runs);

  /// Moves the best of the first `left` of `all` to the end of those: by victim key for
  /// `at_once`, else the soonest to clear. Ties go to the newest.
  const candidate& take_best(buffer<candidate>& all, std::size_t left) const;

  /// Widens the room for CPUs and memory, and lists the runs there that have no notice.
  void list_victims();

  [[nodiscard]] bool is_victim(run_handle run) const {
    return std::count(work_.room.victims.begin(), work_.room.victims.end(), run) > 0;
  }

  /// The room, which is clear once its unprotected runs can be gone, and no sooner than `earliest`.
  const room* finish(instant earliest);

  engine_state& state_;
  workspace& work_;
  const job_record& job_;
  /// The booking whose nodes alone are searched, or null.
  const booking_record* inside_;
  /// Whether CPUs and memory count.
  bool limited_;
  /// No placer gives the job fewer GPUs than this on a node.
  int least_part_;

 private:
  [[nodiscard]] resource_fit resources() const {
    return {state_, job_, state_.now(), exclusive_ ? never : std::max(needed_until_, state_.now())};
  }
  void fit(slice offered);

  /// Asks `accept` of these nodes, and of those with a hand-over that does not bar the job.
  bool any_with_own(std::span<const std::uint64_t> nodes, auto accept) const {
    const auto on_claim = [&](claim_handle claim) {
      return state_.held[claim].kind == claim_kind::hand_over &&
             std::ranges::any_of(state_.held[claim].to_clear(),
                                 [&](const slice& part) { return accept(part.node); });
    };
    if (any_node(nodes, nodes, accept)) return true;
    if (needed_until_ > state_.now()) return job_.has_claim() && on_claim(job_.claim);
    return std::ranges::any_of(state_.held.of(claim_kind::hand_over), on_claim);
  }

  [[nodiscard]] bool is_booked(node_id id) const;

  instant needed_until_;
  instant from_;
  bool any_model_;
  bool exclusive_;
  bool unprotected_;
  int offered_ = 0;
  /// What the workspace's `fitted` pool was made from.
  const gpu_pool* fitted_from_ = nullptr;
  /// The nodes that strand up to this many GPUs are `preferred`.
  std::optional<int> tolerated_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON search_pool::search_pool(engine_state& state, const job_record& job,
                                      instant needed_until, purpose aim, int least_part)
    : state_{state},
      work_{state.work},
      job_{job},
      inside_{state.bookings.visited_by(job, state.accounts)},
      limited_{state.counts_resources()},
      least_part_{least_part},
      needed_until_{needed_until},
      from_{state.now()},
      any_model_{job.size.any_model()},
      exclusive_{aim == purpose::reservation || job.can_be_killed()},
      unprotected_{job.shield(aim != purpose::loan) == duration::zero()} {
  work_.at_once.clear();
  work_.later.clear();
  ++work_.searches;
  if (work_.last_weighed.size() != state.cluster().size())
    work_.last_weighed.resize(state.cluster().size());
}

ALLOT_COMMON void search_pool::reset(bool with_leaving) {
  const node_table& nodes = state_.nodes();
  fitted_from_ = nullptr;
  work_.pool.reset(nodes);
  const auto take_in = [&](node_id node) {
    const gpu_mask gpus = nodes[node].free() | (with_leaving ? nodes[node].leaving : 0);
    if (!work_.later.empty() || std::popcount(nodes[node].reclaimable()) >= least_part_)
      work_.pool.set(node, gpus & usable(node));
    return false;
  };
  any_with_own(nodes.claimed_free(), take_in);
  if (with_leaving) any_node(nodes.being_freed(), nodes.being_freed(), take_in);
}

ALLOT_COMMON void search_pool::add(const block& gpus) {
  for (const slice& part : gpus)
    set(part.node, pool()[part.node] | (part.gpus & usable(part.node)));
}

ALLOT_COMMON void search_pool::add_all(std::span<const candidate> runs) {
  work_.gathered.resize(pool().nodes());
  for (const candidate& next : runs) {
    for (const slice& part : state_.held[next.run].gpus) work_.gathered[part.node] |= part.gpus;
  }
  for (const candidate& next : runs) {
    for (const slice& part : state_.held[next.run].gpus) {
      const gpu_mask gpus = std::exchange(work_.gathered[part.node], 0);
      if (gpus != 0) set(part.node, pool()[part.node] | (gpus & usable(part.node)));
    }
  }
}

ALLOT_COMMON bool search_pool::is_booked(node_id id) const {
  if (needed_until_ == instant::min()) return false;
  // A hand-over's job starts only after the grace.
  const instant starts = std::max(from_, needed_until_ - job_.span());
  const instant clear = std::max({needed_until_, from_ + job_.protection.grace + duration{1},
                                  job_.can_be_killed() ? starts + job_.caution() : instant{}});
  return std::ranges::any_of(state_.bookings.all(), [&](const booking_record& booking) {
    return &booking != inside_ && booking.from < clear &&
           from_ < reopens(booking, job_, state_.accounts) && booking.gpus.on(id) != 0;
  });
}

ALLOT_COMMON void search_pool::fit(slice offered) {
  if (std::popcount(offered.gpus) < least_part_) return work_.fitted.set(offered.node, 0);
  if (state_.nodes()[offered.node].claimed != 0) resources().note_claims(offered.node, work_.trace);
  allot::resources best;
  const gpu_mask served = resources().trim(offered, best);
  work_.fitted.set(offered.node, std::popcount(served) >= least_part_ ? served : 0);
  if (least_part_ > 1) best = {best.cpus / least_part_, best.memory / least_part_};
  work_.trace.note_offer(best);
}

ALLOT_COMMON void search_pool::fit_all(const gpu_pool& gpus) {
  if (std::exchange(fitted_from_, &gpus) == &gpus) return;
  work_.fitted.clear(state_.cluster());
  gpus.each_node([&](node_id node) { fit({node, gpus[node]}); });
}

ALLOT_COMMON bool search_pool::fit_tightest() {
  if (job_.size.gpus != least_part_) return false;
  const node_table& nodes = state_.nodes();
  const allot::resources needed = job_.per_gpu * job_.size.gpus;
  work_.fitted.clear(nodes.cluster());
  return offer_tightest(nodes, job_.size.gpus, [&](node_id node) {
    const bool is_best_model =
        any_model_ || nodes.cluster().layout_of(node).model == job_.size.models[0];
    if (!is_best_model || !fits_in(needed, nodes.spare(node)) || work_.fitted.gpus()[node] != 0)
      return false;
    fit({node, nodes.open()[node]});
    return work_.fitted.gpus()[node] != 0;
  });
}

ALLOT_COMMON bool search_pool::fit_claimed() {
  const node_table& nodes = state_.nodes();
  bool adds = false;
  any_with_own(nodes.claimed_free(), [&](node_id node) {
    if (std::popcount(nodes[node].free()) < least_part_) return false;
    const gpu_mask gpus = nodes[node].free() & usable(node);
    if (gpus == nodes.open()[node] || std::popcount(gpus) < least_part_) return false;
    work_.trace.note_gpus();
    fit_all(nodes.open());
    fit({node, gpus});
    adds |= work_.fitted.gpus()[node] != 0;
    return false;
  });
  return adds;
}

ALLOT_COMMON bool search_pool::prefer_next(const block& found) {
  const gpu_pool& fitted = work_.fitted.gpus();
  const allot::resources mean = state_.jobs.mean_per_gpu();
  const auto cost = [&](node_id node) {
    return resources().strands(node, std::min(std::popcount(fitted[node]), job_.size.piece()),
                               mean);
  };
  if (!tolerated_) {
    int worst = INT_MIN;
    for (const slice& part : found) worst = std::max(worst, cost(part.node));
    const model_id model = state_.cluster().layout_of(found.begin()->node).model;
    work_.costs.clear();
    work_.preferred.clear(state_.cluster());
    fitted.each_node([&](node_id node) {
      if (state_.cluster().layout_of(node).model != model) return;
      if (const int stranded = cost(node); stranded < worst)
        work_.costs.push_back({node, stranded});
    });
  }
  int least = INT_MAX;
  for (const node_cost& next : work_.costs) {
    if (next.stranded > tolerated_) least = std::min(least, next.stranded);
  }
  for (const node_cost& next : work_.costs) {
    if (next.stranded == least) work_.preferred.set(next.node, fitted[next.node]);
  }
  tolerated_ = least;
  return least != INT_MAX;
}

ALLOT_COMMON const candidate& search_pool::take_best(buffer<candidate>& all,
                                                     std::size_t left) const {
  const auto worse = [&, keyed = &all == &work_.at_once](const candidate& one,
                                                         const candidate& other) {
    if (keyed) return work_.victim_keys.less(other.row, one.row);
    return one.clears != other.clears ? one.clears > other.clears : one.sequence < other.sequence;
  };
  candidate* const end = all.begin() + left;
  if (left == all.size()) {
    // One run is often enough, and then no heap is needed.
    std::iter_swap(std::max_element(all.begin(), end, worse), end - 1);
  } else {
    if (left + 1 == all.size()) std::make_heap(all.begin(), end, worse);
    std::pop_heap(all.begin(), end, worse);
  }
  return all[left - 1];
}

ALLOT_COMMON void search_pool::list_victims() {
  room& found = work_.room;
  found.victims.clear();
  found.widened.clear();
  if (limited_) {
    for (const slice& part : found.gpus)
      found.widened.add({part.node, resources().widen(part, pool()[part.node])});
    if (found.widened == found.gpus) found.widened.clear();
  }
  state_.held.each_holder(found.to_clear(), [this](const run_record& run) {
    if (run.state != run_state::leaving) work_.room.victims.push_back(run.handle);
  });
}

ALLOT_COMMON const room* search_pool::finish(instant earliest) {
  room& found = work_.room;
  found.clear_at = std::max(state_.now(), earliest);
  state_.held.each_holder(found.to_clear(), [&](const run_record& run) {
    if (run.state != run_state::safe)
      found.clear_at = std::max(found.clear_at, state_.clears_at(run));
  });
  return &found;
}

ALLOT_COMMON void search_pool::offer(const run_record& run, instant clears) {
  const bool at_once = run.state == run_state::exposed && clears <= state_.now() + run.grace;
  (at_once ? work_.at_once : work_.later).push_back({clears, run.sequence, run.handle, 0});
  offered_ += run.width;
  work_.last_offered.ensure(run.handle) = work_.searches;
}
#endif

}  // namespace allot::detail
