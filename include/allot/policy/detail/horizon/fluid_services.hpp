#pragma once

#include <allot/policy/detail/horizon/grid.hpp>
#include <allot/policy/realtime_elastic.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/sliding.hpp>

namespace allot::detail {

/// What the plan means to do with each GPU.
struct planned_use {
  const word_layout* layout = nullptr;
  const grid* jobs = nullptr;
};

/// The planner's side of services whose replicas it may move. They take a number of GPUs from each
/// slot, not particular ones. Without `realtime_elastic` there are none.
template <class Cycle>
class fluid_services {
 public:
  explicit fluid_services(Cycle& cycle) : cycle_{cycle} {
    if constexpr (Cycle::template has_policy<realtime_elastic>) {
      options_ = policy_of<realtime_elastic>(cycle).services;
      states_ = state_of<realtime_elastic>(cycle).services;
    }
  }

  [[nodiscard]] bool can_move(const run_record& run) const {
    return run.is_replica() && run.state == run_state::safe && states_[service_of(run)].fluid;
  }

  /// How many GPUs they hold.
  [[nodiscard]] int gpus() const {
    std::size_t held = 0;
    for (const service_state& next : states_) held += next.fluid ? next.replicas.size() : 0;
    return static_cast<int>(held);
  }

  /// How many more they may need before `time`.
  [[nodiscard]] int growth(instant time) const {
    std::vector<int> needed;
    std::vector<int> steady;
    forecast(std::array{cycle_.now(), time}, needed, steady);
    return needed.front() - gpus();
  }

  /// For the slots that begin at `edges`: the GPUs that they may need in each, and how many of
  /// those their swap caps tie to the slot before.
  void forecast(std::span<const instant> edges, std::vector<int>& needed,
                std::vector<int>& steady) const {
    needed.assign(edges.size() - 1, 0);
    steady.assign(edges.size() - 1, 0);
    for (std::size_t which = 0; which < options_.size(); ++which) {
      if (!states_[which].fluid) {
        if (std::ranges::any_of(states_, &service_state::fluid))
          add_unclaimed(which, edges, needed);
        continue;
      }
      const service_needs needs{options_[which], states_[which].seen, cycle_.now()};
      const int cap = options_[which].max_swaps.value_or(max_cluster_gpus);
      int before = 0;
      for (const auto [slot, edge] : ranges::views::enumerate(edges | ranges::views::sliding(2))) {
        const int holds = slot == 0 ? static_cast<int>(states_[which].replicas.size()) : 0;
        const int gpus = std::max(holds, needs.most_between(edge[0], edge[1]));
        needed[slot] += gpus;
        steady[slot] += std::max(0, std::min(std::exchange(before, gpus), gpus) - cap);
      }
    }
  }

  /// For each service with a swap cap: how many of the GPUs that it held a step ago jobs may take.
  void add_guards(const word_layout& layout, const grid& base,
                  std::vector<grid_guard>& guards) const {
    for (std::size_t which = 0; which < options_.size(); ++which) {
      if (!states_[which].fluid || !options_[which].max_swaps) continue;
      const auto holds = static_cast<int>(states_[which].replicas.size());
      states_[which].held.each_recent(cycle_.now(), [&](const block& old) {
        grid_guard guard{layout.parts(old),
                         std::max(0, old.count() - holds) + *options_[which].max_swaps};
        int lost = 0;
        for (const word_part& part : guard.gpus)
          lost += std::popcount(base.busy(part.word, 0) & part.bits);
        guard.most = std::max(guard.most, lost);
        if (guard.most < old.count()) guards.push_back(std::move(guard));
      });
    }
  }

  /// Replaces each replica on `gpus` with one on a free GPU that the plan leaves alone now.
  /// False if there is no such GPU, or if that would break a swap cap.
  bool move_off(auto& change, const block& gpus, const planned_use& plan) const {
    std::vector<run_handle> moving;
    cycle_.each_holder(gpus, [&](const run_record& run) {
      if (run.is_replica()) moving.push_back(run.handle);
    });
    std::vector<std::optional<swap_log>> changed(states_.size());
    for (const run_handle handle : moving) {
      const run_record& old = cycle_[handle];
      if (!can_move(old)) return false;
      const std::size_t which = service_of(old);
      const block place{best_free_gpu(which, plan)};
      if (change.start(cycle_[old.job], place) == nullptr || !change.retire(old)) return false;
      if (!options_[which].max_swaps) continue;
      swap_log& log =
          changed[which] ? *changed[which] : changed[which].emplace(states_[which].held);
      log.lose(old.gpus, cycle_.now());
      log.gain(place, cycle_.now());
    }
    for (std::size_t which = 0; which < changed.size(); ++which) {
      if (changed[which] && changed[which]->swaps(cycle_.now()) > options_[which].max_swaps)
        return false;
    }
    return true;
  }

 private:
  [[nodiscard]] static std::size_t service_of(const run_record& run) {
    return service_number(run.id.job);
  }

  /// A service that claims its GPUs cannot claim those of replicas that move, but it will take
  /// them.
  void add_unclaimed(std::size_t which, std::span<const instant> edges,
                     std::vector<int>& needed) const {
    const service_state& own = states_[which];
    std::vector<instant> claimed;
    for (const claim_kind kind : {claim_kind::forecast, claim_kind::replica}) {
      for (const claim_handle claim : cycle_.claims(kind)) {
        if (cycle_[claim].job == own.record) claimed.push_back(cycle_[claim].from);
      }
    }
    std::ranges::sort(claimed);
    const service_needs needs{options_[which], own.seen, cycle_.now()};
    for (std::size_t slot = 0; slot < needed.size(); ++slot) {
      const auto has = std::ssize(own.replicas) +
                       (std::ranges::lower_bound(claimed, edges[slot + 1]) - claimed.begin());
      const int lacks = needs.most_between(edges[slot], edges[slot + 1]) - static_cast<int>(has);
      needed[slot] += std::max(lacks, 0) * options_[which].gpus_per_replica;
    }
  }

  [[nodiscard]] bool was_held(std::size_t which, const slice& gpu) const {
    bool held = false;
    states_[which].held.each_recent(
        cycle_.now(), [&](const block& old) { held |= (old.on(gpu.node) & gpu.gpus) != 0; });
    return held;
  }

  /// One that the service lately held, else one that no service did; then the longest unplanned.
  [[nodiscard]] slice best_free_gpu(std::size_t which, const planned_use& plan) const {
    const grid& planned = *plan.jobs;
    slice best;
    std::pair<int, std::size_t> most{-1, 0};
    for (node_id node = 0; node < cycle_.cluster().size(); ++node) {
      const gpu_mask open = cycle_.free_on(node) & ~cycle_.timeline().needed_before(node, never);
      for (gpu_mask left = open; left != 0;) {
        const slice gpu{node, gpu_mask{1} << take_bit(left)};
        const word_part part = plan.layout->part(gpu);
        std::size_t idle = 0;
        while (idle < planned.slots() && (planned.busy(part.word, idle) & part.bits) == 0) ++idle;
        int familiar = 1;
        for (std::size_t other = 0; other < states_.size() && familiar < 2; ++other) {
          if (was_held(other, gpu)) familiar = other == which ? 2 : 0;
        }
        if (idle == 0 || std::pair{familiar, idle} < most) continue;
        most = {familiar, idle};
        best = gpu;
      }
    }
    return best;
  }

  Cycle& cycle_;
  std::span<const service> options_;
  std::span<const service_state> states_;
};

}  // namespace allot::detail
