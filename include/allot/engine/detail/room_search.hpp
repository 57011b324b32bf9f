#pragma once

#include <algorithm>
#include <allot/engine/detail/holdings.hpp>
#include <allot/engine/detail/workspace.hpp>
#include <allot/engine/roles.hpp>

namespace allot::detail {

enum class purpose {
  start,
  loan,         ///< the run will be unprotected, so forecasts do not bar it
  reservation,  ///< every firm claim bars it, however late
};

/// Finds a block for one job among free GPUs and those of runs that could be cleared.
///
/// Runs join a pool one at a time, soonest and cheapest first, until the placer succeeds. Then each
/// victim that the job can do without is given back.
template <class Machine>
class room_search {
 public:
  /// GPUs that another's claim needs before `needed_until` are out of bounds.
  [[gnu::noinline]] room_search(Machine& machine, const job_record& job, instant needed_until,
                                purpose aim = purpose::start)
      : machine_{machine},
        held_{machine.held},
        work_{machine.work},
        job_{job},
        needed_until_{needed_until},
        exclusive_{aim == purpose::reservation},
        unprotected_{job.shield(aim != purpose::loan) == duration::zero()},
        filtered_{machine.is_filtered(job)},
        least_part_{machine.least_part(job.size)} {
    work_.at_once.clear();
    work_.later.clear();
  }

  /// A block of free GPUs, on unclaimed ones if possible; or null.
  const block* find_free() {
    if (job_.size.gpus > held_.free_gpus()) return nullptr;
    if (!filtered_ && machine_.place(held_.open(), job_.size, work_.found)) return &work_.found;
    if (!filtered_ && held_.free_gpus() == held_.open().count()) return nullptr;
    fill_free();
    return machine_.place(pool(), job_.size, work_.found) ? &work_.found : nullptr;
  }

  /// Whether any of the run's GPUs could be in the job's block: soon, or else at any time.
  [[nodiscard]] bool could_use(const run_record& run, bool soon) const {
    for (const slice& part : run.gpus) {
      const gpu_mask around = soon ? held_.node(part.node).soft() : all_gpus;
      if (std::popcount(around) < least_part_) continue;
      const gpu_mask open = around & usable(part.node);
      if ((open & part.gpus) != 0 && std::popcount(open) >= least_part_) return true;
    }
    return false;
  }

  /// Offers a run as a victim that can be gone by `clears`.
  [[gnu::noinline]] void offer(const run_record& run, instant clears) {
    const bool at_once = run.state == run_state::exposed && clears <= machine_.now + run.grace;
    (at_once ? work_.at_once : work_.later).push_back({clears, run.sequence, run.handle, 0});
    offered_ += run.width;
  }

  /// The best room, or null.
  const room* find() {
    const int at_most = held_.free_gpus() + held_.gpus_in(run_state::leaving) + offered_;
    if (job_.size.gpus > at_most) return nullptr;
    fill_base();
    add_all(work_.at_once);
    room& found = work_.room;
    found.clear_at = machine_.now;
    if (place()) {
      choose_victims();
    } else if (!add_until_placed(work_.later, clears_later)) {
      return nullptr;
    } else {
      list_victims();
      found.clear_at = std::max(found.clear_at, taken_.front().clears);
    }
    held_.each_holder(found.gpus, [&](const run_record& run) {
      if (run.state != run_state::safe)
        found.clear_at = std::max(found.clear_at, machine_.clears_at(run));
    });
    return &found;
  }

 private:
  [[nodiscard]] const gpu_pool& pool() const { return work_.pool.gpus(); }

  [[nodiscard]] gpu_mask usable(node_id node) const {
    if (filtered_ && !machine_.view().allows(job_, node)) return 0;
    return held_.usable(node, needed_until_, job_.claim, unprotected_, exclusive_);
  }

  void fill_free() {
    work_.pool.reset(held_);
    const auto refill = [this](node_id node) {
      work_.pool.set(node, held_.node(node).free() & usable(node));
      return false;
    };
    any_node(held_.claimed_free(), held_.claimed_free(), refill);
    for (node_id node = 0; filtered_ && node < pool().nodes(); ++node) {
      if (pool()[node] != 0) refill(node);
    }
  }

  void fill_base() {
    fill_free();
    for (const run_handle run : held_.in(run_state::leaving)) add(held_.runs[run].gpus);
  }

  [[gnu::noinline]] void add(const block& gpus) {
    for (const slice& part : gpus) {
      work_.pool.set(part.node, pool()[part.node] | (part.gpus & usable(part.node)));
    }
  }

  /// Gathers the GPUs by node first, since indexing them costs more than that.
  void add_all(const buffer<candidate>& runs) {
    work_.gathered.resize(pool().nodes());
    for (const candidate& next : runs) {
      for (const slice& part : held_.runs[next.run].gpus) work_.gathered[part.node] |= part.gpus;
    }
    for (const candidate& next : runs) {
      for (const slice& part : held_.runs[next.run].gpus) {
        const gpu_mask gpus = std::exchange(work_.gathered[part.node], 0);
        if (gpus != 0) work_.pool.set(part.node, pool()[part.node] | (gpus & usable(part.node)));
      }
    }
  }

  /// Leaves the last good block in place if there is none.
  [[gnu::noinline]] bool place() {
    if (!machine_.place(pool(), job_.size, work_.found)) return false;
    work_.room.gpus = work_.found;
    return true;
  }

  static constexpr auto clears_later = [](const candidate& left, const candidate& right) {
    return left.clears != right.clears ? left.clears > right.clears
                                       : left.sequence < right.sequence;
  };

  /// The job fits if all the exposed runs go. This finds the cheapest of them that will do.
  void choose_victims() {
    fill_base();
    if (place()) return list_victims();
    work_.keys.clear();
    for (candidate& next : work_.at_once) {
      next.key = static_cast<std::uint32_t>(work_.keys.size());
      work_.keys.push_back(machine_.policies.template answers<role::victim_ordering, sort_key>(
          [&](const auto& policy) {
            return ordered(policy.victim_key(machine_.view(), job_, held_.runs[next.run]));
          }));
    }
    add_until_placed(work_.at_once, [this](const candidate& left, const candidate& right) {
      const int order = compare(work_.keys[left.key], work_.keys[right.key]);
      return order != 0 ? order > 0 : left.sequence < right.sequence;
    });
    list_victims();
    give_back_needless();
  }

  template <class Worse>
  bool add_until_placed(buffer<candidate>& all, Worse worse) {
    if (all.empty()) return false;
    // One run is often enough, and then no heap is needed.
    std::iter_swap(std::max_element(all.begin(), all.end(), worse), all.end() - 1);
    for (candidate* end = all.end(); end != all.begin(); --end) {
      if (end == all.end() - 1) std::make_heap(all.begin(), end, worse);
      if (end != all.end()) std::pop_heap(all.begin(), end, worse);
      add(held_.runs[(end - 1)->run].gpus);
      if (place()) {
        taken_ = {end - 1, all.end()};
        return true;
      }
    }
    return false;
  }

  [[gnu::noinline]] void list_victims() {
    work_.room.victims.clear();
    held_.each_holder(work_.room.gpus, [this](const run_record& run) {
      if (run.state != run_state::leaving) work_.room.victims.push_back(run.handle);
    });
  }

  [[nodiscard]] bool is_victim(run_handle run) const {
    return std::count(work_.room.victims.begin(), work_.room.victims.end(), run) > 0;
  }

  /// The last run added was needed, or the search would have ended before it. The others are tried
  /// dearest first.
  void give_back_needless() {
    if (work_.room.victims.size() < 2 || taken_.empty()) return;
    fill_base();
    for (const run_handle run : work_.room.victims) add(held_.runs[run].gpus);
    for (const candidate& next : taken_.subspan(1)) {
      const block& gpus = held_.runs[next.run].gpus;
      if (pool().count() == job_.size.gpus) break;
      if (!is_victim(next.run)) continue;
      for (const slice& part : gpus) work_.pool.set(part.node, pool()[part.node] & ~part.gpus);
      if (!place()) add(gpus);
    }
    list_victims();
  }

  Machine& machine_;
  const holdings& held_;
  decltype(Machine::work)& work_;
  const job_record& job_;
  instant needed_until_;
  bool exclusive_;
  bool unprotected_;
  bool filtered_;
  int least_part_;
  int offered_ = 0;
  /// The runs that joined the pool, the last first.
  std::span<const candidate> taken_;
};

}  // namespace allot::detail
