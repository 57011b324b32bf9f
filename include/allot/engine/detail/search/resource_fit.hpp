#pragma once

#include <allot/engine/detail/state/engine_state.hpp>

namespace allot::detail {

/// Whether a node has the CPUs and memory for one job.
///
/// A claim counts as if its owner had started and the runs in its way had gone, where that takes
/// more. So whichever claims fall due, in whatever order, each finds what it was promised.
/// A job that is gone before a reservation falls due may use what that holds. It must then be in
/// the reservation's way, so it starts on its GPUs, or *joins* it: the claim widens to the job's.
class resource_fit {
 public:
  /// The job's start, or its claim, would be at `from`. It can be gone by `until`.
  resource_fit(const engine_state& state, const job_record& job, instant from,
               instant until = never)
      : state_{state}, job_{job}, from_{from}, until_{job.can_be_killed() ? never : until} {}

  /// Whether the job can have `gpus` once the runs on `cleared`, which includes those, have gone.
  [[nodiscard]] bool allows(const block& gpus, const block& cleared) const;

  /// The reservation that it must join on one node for that, or `none`.
  [[nodiscard]] claim_handle must_join(slice gpus, gpu_mask cleared) const;

  /// As many of the `offered` GPUs as the job could have, once the runs on all of them have gone.
  /// It raises `seen` to the most that was left for the job on any of them.
  [[nodiscard]] gpu_mask trim(slice offered, resources& seen) const;

  /// `gpus`, and those of the fewest runs on `offered` that must go with the runs there.
  [[nodiscard]] gpu_mask widen(slice gpus, gpu_mask offered) const;

  /// How many more of the node's free GPUs would lack the CPUs or memory of a mean job, if this
  /// one took `gpus` of them.
  [[nodiscard]] int strands(node_id node, int gpus, const resources& mean) const;

  /// Notes the claims on a node that a job which is gone sooner or later would count otherwise.
  void note_claims(node_id node, search_trace& trace) const {
    if (until_ == never) return;
    for (const timeline::entry& claim : state_.nodes().timeline().on(node))
      trace.note_claim(claim.from, until_);
  }

 private:
  [[nodiscard]] bool fits_alone(slice gpus, gpu_mask cleared) const {
    return fits_in(need(gpus.gpus), spare({gpus.node, cleared}, gpus.gpus, job_.claim)) ||
           is_promised(gpus, cleared);
  }

  [[nodiscard]] bool fits(slice gpus, gpu_mask cleared) const {
    return fits_alone(gpus, cleared) || must_join(gpus, cleared) != claim_handle::none;
  }

  /// The GPUs of a node on which the job would be in the claim's way, if need be by joining it.
  [[nodiscard]] gpu_mask under(const timeline::entry& claim, node_id node) const;

  /// What is left for the job. It is gone before any later claim on `passed` falls due. Its `own`
  /// claim is passed over.
  [[nodiscard]] resources spare(slice cleared, gpu_mask passed, claim_handle own) const;

  /// What the runs on `area` would free, but for those in `counted`, which they join.
  [[nodiscard]] resources freed(slice area, gpu_mask& counted) const;

  /// Claims that follow each other on the same GPUs add up in `spare`, which can then come out
  /// lower than when the job made its own. What it was promised stays its own all the same.
  [[nodiscard]] bool is_promised(slice gpus, gpu_mask cleared) const;

  [[nodiscard]] resources need(gpu_mask gpus) const { return job_.per_gpu * std::popcount(gpus); }

  const engine_state& state_;
  const job_record& job_;
  instant from_;
  instant until_;
};

/// The `count` GPUs of `gpus` that a placer is likeliest to use: from its longest stretches.
[[nodiscard]] gpu_mask keep_longest(gpu_mask gpus, int count);

/// Leaves in `pool` only as many GPUs of each node as that would have `per_gpu` for if nothing ran.
void keep_served(gpu_pool& pool, const cluster& machines, const resources& per_gpu);

/// Whether a placer would find the job a block in `pool`, with the CPUs and memory of empty nodes.
/// It works in `found` and `served`.
[[nodiscard]] bool could_place(const auto& view, const gpu_pool& pool, const auto& job,
                               block& found, gpu_pool& served) {
  const auto is_served = [&](const slice& part) {
    return fits_in(job.per_gpu * std::popcount(part.gpus),
                   view.cluster().layout_of(part.node).capacity);
  };
  if (!view.place(pool, job.size, found)) return false;
  if (std::ranges::all_of(found, is_served)) return true;
  keep_served(served = pool, view.cluster(), job.per_gpu);
  return view.place(served, job.size, found);
}

[[nodiscard]] bool could_place(const auto& view, const gpu_pool& pool, const auto& job) {
  block found;
  gpu_pool served;
  return could_place(view, pool, job, found, served);
}

#ifdef ALLOT_DEFINITIONS

ALLOT_COMMON bool resource_fit::allows(const block& gpus, const block& cleared) const {
  return !job_.per_gpu.any() || std::ranges::all_of(gpus, [&](const slice& part) {
    return fits(part, cleared.on(part.node));
  });
}

ALLOT_COMMON claim_handle resource_fit::must_join(slice gpus, gpu_mask cleared) const {
  if (until_ == never || fits_alone(gpus, cleared)) return claim_handle::none;
  for (const timeline::entry& claim : state_.nodes().timeline().on(gpus.node)) {
    if (claim.claim == claim_handle::booking || (gpus.gpus & ~under(claim, gpus.node)) != 0)
      continue;
    if (fits_in(need(gpus.gpus), spare({gpus.node, cleared}, claim.gpus, job_.claim)))
      return claim.claim;
  }
  return claim_handle::none;
}

ALLOT_COMMON gpu_mask resource_fit::under(const timeline::entry& claim, node_id node) const {
  if (claim.from < until_ || claim.claim == job_.claim ||
      state_.held[claim.claim].kind != claim_kind::reservation)
    return claim.gpus;
  gpu_mask claimed = 0;
  for (const timeline::entry& other : state_.nodes().timeline().on(node))
    claimed |= other.claim == claim_handle::booking ? 0 : other.gpus;
  return claim.gpus | ~claimed;
}

ALLOT_COMMON gpu_mask resource_fit::trim(slice offered, resources& seen) const {
  const node_id node = offered.node;
  const gpu_mask gpus = offered.gpus;
  const auto served = [&](gpu_mask among, gpu_mask passed, claim_handle own) {
    const resources left = spare(offered, passed, own);
    seen = {std::max(seen.cpus, left.cpus), std::max(seen.memory, left.memory)};
    return gpus_served(left, job_.per_gpu, std::min(std::popcount(among), job_.size.piece()));
  };
  const int wanted = std::min(std::popcount(gpus), job_.size.piece());
  const claim_record* held = job_.has_claim() ? &state_.held[job_.claim] : nullptr;
  // The queue retries a job whose shape has failed only once some of its claim can be had.
  const gpu_mask in_reach = gpus | state_.nodes()[node].reclaimable();
  const claim_handle own =
      held && (held->to_clear().on(node) & in_reach) != 0 ? job_.claim : claim_handle::none;
  int most = served(gpus, 0, own);
  if (most == wanted) return gpus;
  gpu_mask best = gpus;
  for (const timeline::entry& claim : state_.nodes().timeline().on(node)) {
    if (claim.claim == claim_handle::booking) break;
    const gpu_mask within = under(claim, node) & gpus;
    if (std::popcount(within) <= most) continue;
    if (const int count = served(within, claim.gpus, own); count > most) {
      most = count;
      best = within;
    }
  }
  if (const gpu_mask promised = own != claim_handle::none ? held->gpus.on(node) : 0;
      std::popcount(promised) >= most && most < wanted && (promised & ~gpus) == 0 &&
      is_promised({node, promised}, gpus))
    return promised;
  return most == wanted ? best : keep_longest(best, most);
}

ALLOT_COMMON gpu_mask resource_fit::widen(slice gpus, gpu_mask offered) const {
  if (fits(gpus, gpus.gpus)) return gpus.gpus;
  const gpu_mask beside = offered & state_.nodes()[gpus.node].held & ~gpus.gpus;
  gpu_mask cleared = gpus.gpus | beside;
  // Runs are let off in turn: first those that would have to be waited for, last those that leave.
  for (const run_state state : {run_state::safe, run_state::exposed, run_state::leaving}) {
    for (gpu_mask left = beside; left != 0;) {
      const run_record& run = state_.held.holder({gpus.node, left});
      const gpu_mask its = run.gpus.on(gpus.node) & beside;
      left &= ~its;
      if (run.state == state && fits(gpus, cleared & ~its)) cleared &= ~its;
    }
  }
  return cleared;
}

ALLOT_COMMON int resource_fit::strands(node_id node, int gpus, const resources& mean) const {
  const auto stranded = [&](int free, const resources& spare) {
    double served = free;
    for (const auto kind : {&resources::cpus, &resources::memory}) {
      if (spare.*kind >= mean.*kind * free || mean.*kind == 0) continue;
      served = std::min(served, static_cast<double>(spare.*kind) / static_cast<double>(mean.*kind));
    }
    return free - std::max(served, 0.0);
  };
  const int free = std::popcount(state_.nodes()[node].free());
  const resources& spare = state_.nodes().spare(node);
  const double more = stranded(free - gpus, spare - job_.per_gpu * gpus) - stranded(free, spare);
  return static_cast<int>(std::floor(more + 0.5));
}

ALLOT_COMMON resources resource_fit::spare(slice cleared, gpu_mask passed, claim_handle own) const {
  gpu_mask counted = 0;
  resources left = state_.nodes().spare(cleared.node);
  left += freed(cleared, counted);
  for (const timeline::entry& entry : state_.nodes().timeline().on(cleared.node)) {
    if (entry.claim == claim_handle::booking) break;
    if (entry.claim == own || ((entry.gpus & passed) != 0 && entry.from > from_)) continue;
    const claim_record& claim = state_.held[entry.claim];
    const resources load =
        state_.jobs[claim.job].per_gpu * std::popcount(claim.gpus.on(cleared.node));
    if (!load.any()) continue;
    const resources more = load - freed({cleared.node, entry.gpus}, counted);
    left -= {std::max<std::int64_t>(more.cpus, 0), std::max<std::int64_t>(more.memory, 0)};
  }
  return left;
}

ALLOT_COMMON resources resource_fit::freed(slice area, gpu_mask& counted) const {
  resources total;
  for (area.gpus &= state_.nodes()[area.node].held & ~counted; area.gpus != 0;
       area.gpus &= ~counted) {
    const run_record& run = state_.held.holder(area);
    const gpu_mask its = run.gpus.on(area.node);
    counted |= its;
    total += run.per_gpu * std::popcount(its);
  }
  return total;
}

ALLOT_COMMON bool resource_fit::is_promised(slice gpus, gpu_mask cleared) const {
  if (!job_.has_claim()) return false;
  const claim_record& own = state_.held[job_.claim];
  if (gpus.gpus == 0 || (gpus.gpus & ~own.gpus.on(gpus.node)) != 0) return false;
  gpu_mask counted = 0;
  resources left = state_.nodes().spare(gpus.node);
  left += freed({gpus.node, cleared}, counted);
  const gpu_mask in_the_way = own.to_clear().on(gpus.node) & state_.nodes()[gpus.node].held;
  return (in_the_way & ~counted) == 0 && fits_in(need(gpus.gpus), left);
}

ALLOT_COMMON gpu_mask keep_longest(gpu_mask gpus, int count) {
  gpu_mask kept = 0;
  while (count > 0) {
    stretch longest;
    for (gpu_mask left = gpus & ~kept; left != 0;) {
      if (const stretch next = take_stretch(left); next.length > longest.length) longest = next;
    }
    kept |= gpu_run(longest.first, std::min(longest.length, count));
    count -= longest.length;
  }
  return kept;
}

ALLOT_COMMON void keep_served(gpu_pool& pool, const cluster& machines, const resources& per_gpu) {
  for (node_id node = 0; node < pool.nodes(); ++node) {
    const int gpus = std::popcount(pool[node]);
    const int served = gpus_served(machines.layout_of(node).capacity, per_gpu, gpus);
    if (served < gpus) pool.set(node, keep_longest(pool[node], served));
  }
}

#endif

}  // namespace allot::detail
