#pragma once

#include <allot/engine/detail/search/resource_fit.hpp>
#include <allot/policy/caps.hpp>
#include <allot/policy/detail/service_state.hpp>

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
      : cycle_{cycle},
        options_{options},
        state_{state},
        pool_{state.beside_services},
        found_{state.found} {}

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
    if (std::exchange(state_.suspects_all, false)) {
      state_.accounts_left = cycle_.accounts().size() - 1;
      state_.has_blocked = false;
      state_.next_look = {};
    }
    if (!is_time_for_accounts() && state_.suspects.empty()) return has_ended;
    if (served != nullptr && has_replicas(state_.clearing.gpus)) {
      state_.suspects.clear();
      state_.accounts_left = 0;
      return false;
    }
    state_.ground.catch_up(cycle_, longest_min_runtime + state_.longest_grace);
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
  /// After so many accounts and jobs, the rest wait for the next review, or for a pause.
  static constexpr std::size_t enough_at_once = 48;
  static constexpr duration pause = std::chrono::minutes{5};

  [[nodiscard]] bool is_time_for_accounts() const {
    return state_.accounts_left > 0 && state_.next_look <= cycle_.now();
  }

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
    const std::size_t accounts = cycle_.accounts().size() - 1;
    for (std::size_t looked_at = 0; is_time_for_accounts(); --state_.accounts_left) {
      state_.last_account = state_.last_account % accounts + 1;
      const auto account = static_cast<account_id>(state_.last_account);
      ++looked_at;
      cycle_.each_first_of(account, [&](const job_record& job) {
        ++looked_at;
        look_at(job);
      });
      if (looked_at >= enough_at_once) state_.next_look = cycle_.now() + pause;
    }
    for (const job_id id : state_.suspects) {
      if (const job_record* job = cycle_.find(id)) look_at(*job);
    }
    state_.suspects.clear();
  }

  [[nodiscard]] bool is_refused(const job_record& job) const {
    if constexpr (Cycle::template has_policy<caps>) {
      if (shortcuts<caps>::refuses_alone(cycle_, job)) return true;
    }
    return cycle_.template refusal_besides<caps>(job).has_value();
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
    if (within == reach::ever) {
      pool_ = state_.ground.beside_services();
      for (node_id node = 0; node < pool_.nodes(); ++node) pool_.set(node, cycle_.healthy_on(node));
      return;
    }
    pool_ = state_.ground.soon();
    const instant limit = cycle_.now() + longest_min_runtime + state_.longest_grace;
    for (const booking_record& next : cycle_.bookings()) {
      if (next.until > limit && next.from < limit + job.span() &&
          !is_open_to(next, job.account, cycle_.accounts()))
        pool_.remove(next.gpus);
    }
  }

  void leave_out_services(const job_record& job) {
    each_holding(job, [&](std::size_t /*which*/, const block& gpus) { pool_.remove(gpus); });
  }

  /// Looks for the job's block in what its filters, CPUs and memory leave of a pool.
  [[nodiscard]] bool fits(const job_record& job, const gpu_pool& pool) {
    if (!could_place(cycle_, pool, job, found_, state_.usable)) return false;
    const auto is_allowed = [&](const slice& part) { return cycle_.allows(job, part.node); };
    if (!cycle_.is_filtered(job) || std::ranges::all_of(found_, is_allowed)) return true;
    gpu_pool& usable = state_.usable = pool;
    pool.each_node([&](node_id node) {
      if (!cycle_.allows(job, node)) usable.set(node, 0);
    });
    return could_place(cycle_, usable, job, found_, usable);
  }

  /// Returns whether it has chosen a clearing for the job.
  bool make_way(const job_record& job) {
    const service_ground& ground = state_.ground;
    // Nearly always the first or the second of these settles it.
    if (cycle_.bookings().empty() && fits(job, ground.soon_beside_services())) return false;
    const bool could_be_soon = fits(job, ground.soon());
    if (!could_be_soon && fits(job, ground.beside_services())) return false;
    for (const reach within : {reach::soon, reach::ever}) {
      if (within == reach::soon && !could_be_soon) continue;
      fill_pool(job, within);
      leave_out_services(job);
      if (fits(job, pool_) || !has_enough_gpus(job) || is_refused(job)) return false;
      if (choose_gpus(job, within)) return true;
    }
    return false;
  }

  bool choose_gpus(const job_record& job, reach within) {
    buffer<gpu_mask>& movable = state_.movable;
    movable.clear();
    movable.resize(pool_.nodes());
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
        state_.clearing.job = job.id;
        state_.clearing.gpus = found_;
        return true;
      }
      state_.has_blocked = true;
      movable[*last] = 0;
    }
    return false;
  }

  /// Opens the nodes where services hold the least, until the job fits. Returns the last of them.
  std::optional<node_id> open_nodes(const job_record& job, const buffer<gpu_mask>& movable) {
    for (int held = 1; held <= cycle_.cluster().largest_node(); ++held) {
      for (node_id node = 0; node < pool_.nodes(); ++node) {
        if (std::popcount(movable[node]) != held) continue;
        pool_.add({{node, movable[node]}});
        if (fits(job, pool_)) return node;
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
    buffer<const block*>& moving = state_.in_the_way;
    moving.clear();
    const auto wider = [](const block* one, const block* other) {
      return one->count() > other->count();
    };
    each_holding(job, [&](std::size_t /*which*/, const block& gpus) {
      if (gpus.overlaps(found_)) moving.insert_sorted(&gpus, wider);
    });
    block elsewhere;
    for (const block* old : moving) {
      if (!cycle_.place(pool_, {.gpus = old->count()}, elsewhere)) return false;
      pool_.remove(elsewhere);
      for (const slice& part : *old) pool_.add({{part.node, part.gpus & ~found_.on(part.node)}});
    }
    return true;
  }

  const Cycle& cycle_;
  std::span<const service> options_;
  services_state& state_;
  gpu_pool& pool_;
  block& found_;
};

}  // namespace allot::detail
