#pragma once

#include <allot/engine/cycle.hpp>
#include <allot/engine/detail/queue/backfill_bounds.hpp>

/// The searches of allot's own policies. They meet the likeliest runs first and stop once they have
/// a block and enough to choose from, so their cost does not grow with the cluster.
namespace allot::detail {

/// Calls `visit` on at least the runs that a job may displace by rank, from the cheapest, until it
/// returns true. Some may come twice.
template <class Engine>
void any_displaceable(Engine& engine, const job_record& job, auto visit) {
  const exposed_runs& exposed = engine.held.exposed();
  const auto any_of = [&](std::span<const exposed_run> runs) {
    return std::ranges::any_of(runs, visit);
  };
  if (any_of(exposed.cheapest())) return;
  buffer<account_id>& behind = engine.work.accounts;
  behind.clear();
  for (const account_id account : exposed.holders()) {
    if (!Engine::displaces_only_by_rank || engine.queue.ranks_before(job.account, account))
      behind.push_back(account);
  }
  const auto sooner = [&](account_id left, account_id right) {
    return engine.queue.goes_before(left, right);
  };
  std::make_heap(behind.begin(), behind.end(), sooner);
  for (; !behind.empty(); behind.pop_back()) {
    std::pop_heap(behind.begin(), behind.end(), sooner);
    if (any_of(exposed.of(behind.back()))) return;
  }
  if (engine.may_displace_own(job)) any_of(exposed.of(job.account));
}

/// Like `find_room`, for a job that has no free block. `yields` accepts no run that it may not
/// displace.
template <class Engine>
[[nodiscard]] const room* find_victims(cycle<Engine>& now, const job_record& job, auto yields) {
  Engine& engine = engine_of(now);
  room_search search{engine, job, now.now() + job.protection.grace + job.span()};
  // The GPUs that claims leave bound the search too, and may be far fewer than the runs.
  const gpu_pool& pool = job.shield() > duration::zero()
                             ? backfill_for(engine, band_of(job.span())).gpus()
                             : engine.nodes().reclaimable();
  const bool needs_whole = engine.least_part(job.size) >= engine.cluster().largest_node();
  const auto most =
      static_cast<std::size_t>(needs_whole ? pool.whole_gpus() / 4 : pool.count()) + 64;
  std::size_t met = 0;
  bool is_done = false;
  any_displaceable(engine, job, [&](const exposed_run& run) {
    search.weigh_victim(run, yields);
    is_done = search.has_enough(++met);
    return is_done || met == most;
  });
  if (is_done || met < most) return search.best_with_victims();
  // The claims that the pool leaves out might not bar a job of a shorter band.
  engine.work.trace.note_claim(least_span(band_of(job.span())) - duration{1}, job.span());
  const auto weigh = [&](node_id node) {
    search.weigh_exposed_on(node, yields);
    return false;
  };
  if (const booking_record* booking = now.booking_for(job)) {
    for (const slice& part : booking->gpus) weigh(part.node);
  }
  if (job.has_claim()) {
    for (const slice& part : now[job.claim].to_clear()) weigh(part.node);
  }
  if (needs_whole) {
    any_node(pool.whole_nodes(), pool.whole_nodes(), weigh);
  } else {
    pool.each_node(weigh);
  }
  return search.best_with_victims();
}

/// Like `find_room`, among the runs on `gpus`.
template <class Engine>
[[nodiscard]] const room* find_room_on(cycle<Engine>& now, const job_record& job,
                                       const block& gpus) {
  room_search search{engine_of(now), job, now.now() + job.protection.grace + job.span()};
  now.each_holder(gpus, [&](const run_record& run) {
    search.weigh_exposed(run, [](const run_record& /*run*/) { return true; });
  });
  return search.best();
}

/// Like `find_room`, on a few nodes, for a job that has no free block.
template <class Engine>
[[nodiscard]] const room* find_room_nearby(cycle<Engine>& now, const job_record& job, auto yields) {
  Engine& engine = engine_of(now);
  room_search search{engine, job, now.now() + job.protection.grace + job.span()};
  for (const node_id node : nearby_nodes(engine, job.size, engine.least_part(job.size))) {
    search.weigh_exposed_on(node, yields);
  }
  return search.best_with_victims();
}

/// Like `find_soonest`, for a block that clears `before` some time. `clears` gives a run no sooner
/// a time than `clock` does. It looks at no more than so many nodes.
template <class Engine>
[[nodiscard]] const room* find_soonest(cycle<Engine>& now, const job_record& job, clearing_by clock,
                                       instant before, std::size_t most_nodes, auto clears) {
  Engine& engine = engine_of(now);
  return soonest_room(engine, job, [&](room_search<Engine>& search) {
    const auto weigh = [&](const run_record& run) { search.weigh_for_later(run, clears); };
    // The order knows nothing of GPUs that are claimed for the job itself.
    if (const booking_record* booking = now.booking_for(job))
      return now.each_holder(booking->gpus, weigh);
    if (job.has_claim()) {
      for (const slice& part : now[job.claim].to_clear())
        search.weigh_node(part.node, false, clears);
    }
    std::size_t left = most_nodes;
    engine.work.clearing.any_node(engine.held, engine.jobs, now.now(), clock,
                                  engine.least_part(job.size), [&](node_id node, instant time) {
                                    if (time >= before || left-- == 0 || search.has_soonest(time))
                                      return true;
                                    search.weigh_node(node, false, clears);
                                    return false;
                                  });
  });
}

}  // namespace allot::detail
