#pragma once

#include <allot/policy/detail/service_state.hpp>

namespace allot::detail {

/// Finds a job that has no block only because services are scattered, and the GPUs that they should
/// leave for it. A review of the services then moves them.
template <class Cycle>
class way_maker {
 public:
  way_maker(const Cycle& cycle, std::span<const service> options, services_state& state)
      : cycle_{cycle}, options_{options}, state_{state}, pool_{state.beside_services} {}

  /// Returns whether the clearing has changed.
  bool look() {
    const job_record* served = state_.clearing.gpus.empty() ? nullptr : find(state_.clearing.job);
    const bool has_ended = !state_.clearing.gpus.empty() &&
                           (served == nullptr || !cycle_.is_healthy(state_.clearing.gpus) ||
                            !has_enough_gpus(*served));
    if (has_ended) {
      state_.clearing.gpus.clear();
      state_.suspects_all = true;
      served = nullptr;
    }
    if (!state_.suspects_all && state_.suspects.empty()) return has_ended;
    leave_out_replicas();
    if (served != nullptr && !is_clear(state_.clearing.gpus)) {
      state_.suspects.clear();
      state_.suspects_all = false;
      return false;
    }
    // A job that has yet to claim its cleared GPUs keeps them from those that go after it.
    const job_record* first = served != nullptr && !served->has_claim() ? served : nullptr;
    bool is_new = false;
    each_suspect([&](const job_record& job) {
      if (first != nullptr && !cycle_.goes_before(job, *first)) return;
      if (job.has_claim() || !is_blocked(job) || !choose_gpus(job)) return;
      first = &job;
      is_new = true;
    });
    return has_ended || is_new;
  }

 private:
  /// The job, if it is one to make way for.
  [[nodiscard]] const job_record* find(job_id id) const {
    const job_record* job = cycle_.find(id);
    return job != nullptr && !job->is_running() && !job->held && job->is_funded() ? job : nullptr;
  }

  void each_suspect(auto visit) {
    const auto look_at = [&](const job_record& job) {
      if (job.size.gpus > 1 && find(job.id) != nullptr) visit(job);
    };
    if (std::exchange(state_.suspects_all, false)) {
      for (std::size_t at = 1; at < cycle_.accounts().size(); ++at)
        cycle_.each_first_of(static_cast<account_id>(at), look_at);
    }
    for (const job_id id : state_.suspects) {
      if (const job_record* job = cycle_.find(id)) look_at(*job);
    }
    state_.suspects.clear();
  }

  [[nodiscard]] bool has_enough_gpus(const job_record& job) const {
    int wanted = job.size.gpus;
    for (std::size_t which = 0; which < options_.size(); ++which)
      wanted += state_.services[which].needed * options_[which].gpus_per_replica;
    return wanted <= cycle_.healthy_gpus();
  }

  /// A planner moves the others itself.
  void each_replica(auto visit) const {
    for (std::size_t which = 0; which < options_.size(); ++which) {
      if (state_.services[which].fluid) continue;
      for (const run_handle run : state_.services[which].replicas) visit(which, cycle_[run].gpus);
    }
  }

  /// The replicas, and the GPUs that are claimed for more before the job could be gone.
  void each_holding(const job_record& job, auto visit) const {
    each_replica(visit);
    for (const claim_kind kind : {claim_kind::forecast, claim_kind::replica}) {
      for (const claim_handle handle : cycle_.claims(kind)) {
        const claim_record& claim = cycle_[handle];
        if (claim.from < cycle_.now() + job.span())
          visit(service_number(cycle_[claim.job].id), claim.gpus);
      }
    }
  }

  void fill_pool() {
    if (pool_.nodes() != cycle_.cluster().size()) pool_ = gpu_pool{cycle_.cluster()};
    for (node_id node = 0; node < pool_.nodes(); ++node) pool_.set(node, cycle_.healthy_on(node));
    surveyed_for_.reset();
  }

  void leave_out_replicas() {
    fill_pool();
    each_replica([&](std::size_t /*which*/, const block& gpus) { pool_.remove(gpus); });
  }

  [[nodiscard]] bool is_clear(const block& gpus) const {
    return std::ranges::all_of(
        gpus, [&](const slice& part) { return (part.gpus & ~pool_[part.node]) == 0; });
  }

  void leave_out_filtered(const job_record& job) {
    for (node_id node = 0; cycle_.is_filtered(job) && node < pool_.nodes(); ++node) {
      if (!cycle_.allows(job, node)) pool_.set(node, 0);
    }
  }

  /// Leaves the GPUs that the job could have as things stand in the pool.
  [[nodiscard]] bool is_blocked(const job_record& job) {
    // What does not block a job of a longer span blocks no other.
    const bool is_filtered = cycle_.is_filtered(job);
    if (!is_filtered && surveyed_for_ >= job.span() && cycle_.place(pool_, job.size, found_))
      return false;
    fill_pool();
    each_holding(job, [&](std::size_t /*which*/, const block& gpus) { pool_.remove(gpus); });
    leave_out_filtered(job);
    if (!is_filtered) surveyed_for_ = job.span();
    return !cycle_.place(pool_, job.size, found_) && has_enough_gpus(job) &&
           !cycle_.refusal_for(job);
  }

  /// Opens the nodes where services hold the least, until the job fits. Returns false if it never
  /// does, or if the services would then have no room.
  bool choose_gpus(const job_record& job) {
    std::vector<gpu_mask> movable(pool_.nodes());
    each_holding(job, [&](std::size_t which, const block& gpus) {
      const service& options = options_[which];
      if (options.max_swaps.value_or(max_cluster_gpus) < options.gpus_per_replica) return;
      for (const slice& part : gpus) movable[part.node] |= part.gpus & cycle_.healthy_on(part.node);
    });
    surveyed_for_.reset();
    bool fits = false;
    for (int held = 1; !fits && held <= cycle_.cluster().largest_node(); ++held) {
      for (node_id node = 0; !fits && node < pool_.nodes(); ++node) {
        if (std::popcount(movable[node]) != held || !cycle_.allows(job, node)) continue;
        pool_.add({{node, movable[node]}});
        fits = cycle_.place(pool_, job.size, found_);
      }
    }
    if (!fits || !have_room_beside(job)) return false;
    state_.clearing = {job.id, found_};
    return true;
  }

  [[nodiscard]] bool have_room_beside(const job_record& job) {
    fill_pool();
    pool_.remove(found_);
    each_holding(job, [&](std::size_t /*which*/, const block& gpus) { pool_.remove(gpus); });
    bool fit = true;
    block elsewhere;
    each_holding(job, [&](std::size_t which, const block& gpus) {
      if (!fit || !gpus.overlaps(found_)) return;
      fit = cycle_.place(pool_, cycle_[state_.services[which].record].size, elsewhere);
      if (fit) pool_.remove(elsewhere);
    });
    return fit;
  }

  const Cycle& cycle_;
  std::span<const service> options_;
  services_state& state_;
  gpu_pool& pool_;
  /// The span for which the pool holds all that services leave, if it does.
  std::optional<duration> surveyed_for_;
  block found_;
};

}  // namespace allot::detail
