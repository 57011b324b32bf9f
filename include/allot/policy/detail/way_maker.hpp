#pragma once

#include <allot/engine/detail/search/resource_fit.hpp>
#include <allot/policy/detail/service_state.hpp>
#include <map>

namespace allot::detail {

/// Whether some GPU would not do for the job.
[[nodiscard]] inline bool is_choosy(const job_record& job) {
  return job.size.gpus > 1 || !job.size.any_model() || job.per_gpu.any();
}

/// Finds a job that has no good block only because of where services are, and the GPUs that they
/// should leave for it. A review of the services then moves them.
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
    if (served != nullptr && has_replicas(state_.clearing.gpus)) {
      state_.suspects.clear();
      state_.suspects_all = false;
      return false;
    }
    if (state_.suspects_all) state_.has_blocked = false;
    // A job that has yet to claim its cleared GPUs keeps them from those that go after it.
    const job_record* first = served != nullptr && !served->has_claim() ? served : nullptr;
    bool is_new = false;
    each_suspect([&](const job_record& job) {
      if ((first != nullptr && !cycle_.goes_before(job, *first)) || !make_way(job)) return;
      first = &job;
      is_new = true;
    });
    return has_ended || is_new;
  }

 private:
  /// The GPUs that are worth waiting for: first those that clear within a time slice and with no
  /// kill, and failing that, any.
  enum class reach { soon, ever };

  /// How many blocks are tried for one job.
  static constexpr int most_tries = 8;

  /// The job, if it is one to make way for.
  [[nodiscard]] const job_record* find(job_id id) const {
    const job_record* job = cycle_.find(id);
    return job != nullptr && !job->is_running() && !job->held && job->is_funded() ? job : nullptr;
  }

  void each_suspect(auto visit) {
    const auto look_at = [&](const job_record& job) {
      const bool is_served = job.has_claim() && cycle_[job.claim].kind == claim_kind::hand_over;
      if (is_choosy(job) && !is_served && find(job.id) != nullptr) visit(job);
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

  void each_replica(auto visit) const {
    for (std::size_t which = 0; which < options_.size(); ++which) {
      if (is_left_to_planner(options_[which], state_.services[which])) continue;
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

  [[nodiscard]] bool has_replicas(const block& gpus) const {
    bool found = false;
    each_replica([&](std::size_t /*which*/, const block& held) { found |= held.overlaps(gpus); });
    return found;
  }

  /// Leaves the GPUs within reach in the pool, whether or not services hold them.
  void fill_pool(const job_record& job, reach within) {
    if (pool_.nodes() != cycle_.cluster().size()) pool_ = gpu_pool{cycle_.cluster()};
    for (node_id node = 0; node < pool_.nodes(); ++node) pool_.set(node, cycle_.healthy_on(node));
    if (within == reach::ever) return;
    const instant limit = cycle_.now() + longest_min_runtime + state_.longest_grace;
    cycle_.each_run([&](const run_record& run) {
      if (!run.is_replica() && (cycle_.clears_at(run) > limit || needs_kill(cycle_, run)))
        pool_.remove(run.gpus);
    });
    for (const booking_record& next : cycle_.bookings()) {
      if (next.until > limit && next.from < limit + job.span() &&
          !is_open_to(next, job.account, cycle_.accounts()))
        pool_.remove(next.gpus);
    }
  }

  void leave_out_services(const job_record& job) {
    each_holding(job, [&](std::size_t /*which*/, const block& gpus) { pool_.remove(gpus); });
  }

  /// Looks for the job's block in what its filters, CPUs and memory leave of the pool.
  [[nodiscard]] bool fits(const job_record& job) {
    if (!cycle_.is_filtered(job) && !job.per_gpu.any())
      return cycle_.place(pool_, job.size, found_);
    gpu_pool usable = pool_;
    for (node_id node = 0; node < usable.nodes(); ++node) {
      if (!cycle_.allows(job, node)) usable.set(node, 0);
    }
    if (job.per_gpu.any()) keep_served(usable, cycle_.cluster(), job.per_gpu);
    return cycle_.place(usable, job.size, found_);
  }

  /// Returns whether it has chosen a clearing for the job.
  bool make_way(const job_record& job) {
    // What leaves a block to a job of a longer span leaves it to this one.
    if (surveyed_for_ >= job.span() && fits(job)) return false;
    for (const reach within : {reach::soon, reach::ever}) {
      fill_pool(job, within);
      leave_out_services(job);
      surveyed_for_.reset();
      if (fits(job)) {
        if (within == reach::soon && cycle_.bookings().empty()) surveyed_for_ = job.span();
        return false;
      }
      if (!has_enough_gpus(job) || cycle_.refusal_for(job)) return false;
      if (choose_gpus(job, within)) return true;
    }
    return false;
  }

  bool choose_gpus(const job_record& job, reach within) {
    std::vector<gpu_mask> movable(pool_.nodes());
    fill_pool(job, within);
    each_holding(job, [&](std::size_t which, const block& gpus) {
      const service& options = options_[which];
      if (options.max_swaps.value_or(max_cluster_gpus) < options.gpus_per_replica) return;
      // A static reservation moves only for a job that could not run otherwise.
      if (options.forecast == forecast::peak && within == reach::soon) return;
      for (const slice& part : gpus) movable[part.node] |= part.gpus & pool_[part.node];
    });
    for (int tries = 0; tries < most_tries; ++tries) {
      fill_pool(job, within);
      leave_out_services(job);
      const std::optional<node_id> last = open_nodes(job, movable);
      if (!last) break;
      if (have_room_beside(job, within)) {
        state_.clearing = {job.id, found_};
        return true;
      }
      state_.has_blocked = true;
      movable[*last] = 0;
    }
    return false;
  }

  /// Opens the nodes where services hold the least, until the job fits. Returns the last of them.
  std::optional<node_id> open_nodes(const job_record& job, const std::vector<gpu_mask>& movable) {
    for (int held = 1; held <= cycle_.cluster().largest_node(); ++held) {
      for (node_id node = 0; node < pool_.nodes(); ++node) {
        if (std::popcount(movable[node]) != held) continue;
        pool_.add({{node, movable[node]}});
        if (fits(job)) return node;
      }
    }
    return std::nullopt;
  }

  /// Whether what services hold on the job's block would fit elsewhere, the widest first.
  [[nodiscard]] bool have_room_beside(const job_record& job, reach within) {
    fill_pool(job, within);
    leave_out_services(job);
    pool_.remove(found_);
    // A mere earlier start is worth no funded run's interruption.
    const int spared_width = within == reach::soon ? 1 : job.size.gpus;
    cycle_.each_run([&](const run_record& run) {
      if (run.is_funded() && run.width >= spared_width && run.state != run_state::leaving)
        pool_.remove(run.gpus);
    });
    std::multimap<int, block, std::greater<>> moving;
    each_holding(job, [&](std::size_t which, const block& gpus) {
      if (gpus.overlaps(found_)) moving.emplace(options_[which].gpus_per_replica, gpus);
    });
    block elsewhere;
    for (const auto& [width, old] : moving) {
      if (!cycle_.place(pool_, {.gpus = width}, elsewhere)) return false;
      pool_.remove(elsewhere);
      for (const slice& part : old) pool_.add({{part.node, part.gpus & ~found_.on(part.node)}});
    }
    return true;
  }

  const Cycle& cycle_;
  std::span<const service> options_;
  services_state& state_;
  gpu_pool& pool_;
  /// The span for which the pool holds all that services leave within reach soon, if it does.
  std::optional<duration> surveyed_for_;
  block found_;
};

}  // namespace allot::detail
