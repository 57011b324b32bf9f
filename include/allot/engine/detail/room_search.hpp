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
  room_search(Machine& machine, const job_record& job, instant needed_until, purpose aim = purpose::start)
      : machine_{machine},
        held_{machine.held},
        work_{machine.work},
        job_{job},
        needed_until_{needed_until},
        exclusive_{aim == purpose::reservation},
 unprotected_{job.shield(aim != purpose::loan) == duration::zero()},
        filtered_{machine.is_filtered(job)} {
    work_.candidates.clear();
    work_.keys.clear();
  }

  /// A block of free GPUs, on unclaimed ones if possible; or null.
  const block* find_free() {
    if (job_.size.gpus > held_.free_gpus()) return nullptr;
    if (!filtered_ && machine_.place(held_.open(), job_.size, work_.found)) return &work_.found;
    if (!filtered_ && held_.free_gpus() == held_.open().count()) return nullptr;
    fill_free();
    return machine_.place(work_.pool, job_.size, work_.found) ? &work_.found : nullptr;
  }

  /// Offers a run as a victim that can be gone by `clears`.
  void offer(const run_record& run, instant clears) {
    work_.candidates.push_back({clears, run.handle, UINT32_MAX, run.sequence});
    offered_ += run.width;
  }

  /// With `doubtful`, first checks whether all the runs together would do.
  const room* find(bool doubtful) {
    const int at_most = held_.free_gpus() + held_.gpus_in(run_state::leaving) + offered_;
    if (job_.size.gpus > at_most) return nullptr;
    if (doubtful) {
      fill_base();
      for (const auto& next : work_.candidates) add(held_.runs[next.run].gpus);
      if (!place()) return nullptr;
    }
    fill_base();
    if (!place() && !add_until_placed()) return nullptr;
    list_victims();
    give_back_needless();
    room& found = work_.room;
    found.clear_at = machine_.now;
    held_.each_holder(found.gpus, [&](const run_record& run) {
      if (run.state == run_state::leaving) found.clear_at = std::max(found.clear_at, run.deadline);
    });
    for (const auto& next : taken_) {
      if (is_victim(next.run)) found.clear_at = std::max(found.clear_at, next.clears);
    }
    return &found;
  }

 private:
  using candidate = typename decltype(Machine::work)::candidate;

  [[nodiscard]] gpu_mask usable(node_id node) const {
    const holdings::node_state& state = held_.node(node);
    if (filtered_ && !machine_.view().allows(job_, node)) return 0;
    if (state.claimed == 0) return state.healthy;
    gpu_mask barred = 0;
    for (const timeline::entry& other : held_.timeline().on(node)) {
      const bool bars = other.firm ? exclusive_ || other.from < needed_until_
                                   : !unprotected_ && other.from < needed_until_;
      if (bars && other.claim != job_.claim) barred |= other.gpus;
    }
    return state.healthy & ~barred;
  }

  void fill_free() {
    work_.pool = held_.open();
    const auto refill = [this](node_id node) {
      work_.pool.set(node, held_.node(node).free() & usable(node));
      return false;
    };
    any_node(held_.claimed_free(), held_.claimed_free(), refill);
    for (node_id node = 0; filtered_ && node < work_.pool.nodes(); ++node) {
      if (work_.pool[node] != 0) refill(node);
    }
  }

  void fill_base() {
    fill_free();
    for (const run_handle run : held_.in(run_state::leaving)) add(held_.runs[run].gpus);
  }

  void add(const block& gpus) {
    for (const slice& part : gpus) {
      work_.pool.set(part.node, work_.pool[part.node] | (part.gpus & usable(part.node)));
    }
  }

  /// Leaves the last good block in place if there is none.
  bool place() {
    if (!machine_.place(work_.pool, job_.size, work_.found)) return false;
    work_.room.gpus = work_.found;
    return true;
  }

  void compute_key(candidate& next) {
    const run_record& run = held_.runs[next.run];
    if (run.state != run_state::exposed) return;
    next.key = static_cast<std::uint32_t>(work_.keys.size());
    work_.keys.push_back(machine_.policies.template answers<role::victim_ordering, sort_key>(
        [&](const auto& policy) { return ordered(policy.victim_key(machine_.view(), job_, run)); }));
  }

  bool add_until_placed() {
    const auto later = [this](const candidate& left, const candidate& right) {
      if (left.clears != right.clears) return left.clears > right.clears;
      if ((left.key == UINT32_MAX) != (right.key == UINT32_MAX)) return left.key == UINT32_MAX;
      const int order =
          left.key == UINT32_MAX ? 0 : compare(work_.keys[left.key], work_.keys[right.key]);
      return order != 0 ? order > 0 : left.sequence < right.sequence;
    };
    std::vector<candidate>& all = work_.candidates;
    for (candidate& next : all) compute_key(next);
    std::make_heap(all.begin(), all.end(), later);
    for (auto end = all.end(); end != all.begin(); --end) {
      std::pop_heap(all.begin(), end, later);
      add(held_.runs[(end - 1)->run].gpus);
      if (place()) {
        taken_ = {end - 1, all.end()};
        return true;
      }
    }
    return false;
  }

  void list_victims() {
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
    if (work_.room.victims.size() < 2) return;
    fill_base();
    for (const run_handle run : work_.room.victims) add(held_.runs[run].gpus);
    for (const candidate& next : taken_.subspan(1)) {
      const block& gpus = held_.runs[next.run].gpus;
      if (work_.pool.count() == job_.size.gpus) break;
      if (!is_victim(next.run)) continue;
      work_.pool.remove(gpus);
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
  int offered_ = 0;
  /// The runs that joined the pool, the last first.
  std::span<const candidate> taken_;
};

}  // namespace allot::detail
