#pragma once

#include <allot/engine/cycle.hpp>
#include <allot/engine/detail/queue/backfill_bounds.hpp>
#include <allot/engine/detail/queue/queue_scan.hpp>

/// What the passes over the queue have in common: how far one job's failure speaks for others.
namespace allot::detail {

template <class Engine, class... Roles>
inline constexpr bool all_read_only_shapes = (Engine::template only_shapes<Roles> && ...);

/// Whether one job's failure speaks for the later ones of its shape.
template <class Engine>
inline constexpr bool is_predictable =
    all_read_only_shapes<Engine, role::remedy, role::displacement>;

/// Whether the job's own limit, which is no part of its shape, says how near a booking it may
/// start.
[[nodiscard]] inline bool minds_bookings(const engine_state& state, const job_record& job) {
  return job.can_be_killed() && !state.bookings.all().empty();
}

[[nodiscard]] bool has_block(auto& engine, watched_pool& pool, const lane& line) {
  const footprint& size = line.shape.kind.size;
  return pool.has_block(
      engine.queue.shapes().same_size(line.bit), engine.least_part(size),
      [&](const gpu_pool& gpus) { return engine.place(gpus, size, engine.work.found); });
}

/// What follows when a gate refuses a lane's first job.
[[nodiscard]] queue_scan::next after_refusal(const auto& engine, queue_scan& scan,
                                             const job_record& job, const refusal& refused) {
  if (const std::optional<allowance> left = engine.allowance_after(job, refused))
    scan.limit_to(*left);
  return scan.skip(job, refused);
}

/// Whether an earlier failure in the pass speaks for every job of the lane.
template <class Engine>
[[nodiscard]] bool has_failed(const Engine& engine, const queue_scan& scan, const lane& line) {
  return scan.has_failed(line, [&](std::span<const node_id> nodes) {
    const auto may_use_any = [&](job_handle job) {
      return std::ranges::any_of(
          nodes, [&](node_id node) { return engine.view().allows(engine.jobs[job], node); });
    };
    return Engine::template only_shapes<role::filter> ? !may_use_any(line.first)
                                                      : !engine.queue.any_job(line, may_use_any);
  });
}

/// What follows when the searches for a lane's first job have failed. If it `is_typical`, other
/// accounts' jobs have nothing that it lacked.
template <class Engine>
[[nodiscard]] queue_scan::next after_failure(const Engine& engine, queue_scan& scan,
                                             const queue_scan::turn& own, const failure& failed,
                                             bool is_typical = true) {
  // A filter only takes nodes away, but a remedy that gave up on one block might not on another.
  const bool may_differ = failed.trace.had_block() && engine.is_filtered(own.job);
  if (is_typical && !may_differ) scan.rule_out(own.line, failed);
  if (Engine::template only_shapes<role::filter> ||
      !(may_differ || failed.trace.denied().count > 0))
    return queue_scan::next::lane;
  return !may_differ && has_failed(engine, scan, own.line) && !own.retry ? queue_scan::next::lane
                                                                         : scan.set_aside(own.job);
}

}  // namespace allot::detail
