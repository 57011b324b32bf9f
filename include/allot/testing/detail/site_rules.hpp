#pragma once

#include <allot/engine/facts.hpp>
#include <allot/testing/detail/schedule_checks.hpp>

/// The rules of CPUs, memory and bookings, worked out without the engine's own sums.
namespace allot::testing::detail {

/// Whether a node has room for `gpus` GPUs' worth of the job beside the runs that `stays` accepts.
/// A resource that the job asks none of does not count.
[[nodiscard]] bool has_room(const facts& view, const job_record& job, node_id node, int gpus,
                            auto stays, resources used = {}) {
  used += job.per_gpu * gpus;
  view.each_run([&](const run_record& run) {
    if (run.job != job.handle && stays(run))
      used += view[run.job].per_gpu * std::popcount(run.gpus.on(node));
  });
  const auto within = [](std::int64_t asked, std::int64_t total, std::optional<double> limit) {
    return asked == 0 ||
           static_cast<double>(total) / resource_scale <= limit.value_or(HUGE_VAL) + 1e-6;
  };
  return within(job.per_gpu.cpus, used.cpus, view.cluster()[node].cpus) &&
         within(job.per_gpu.memory, used.memory, view.cluster()[node].memory_gib);
}

[[nodiscard]] inline bool touches(const booking& booked, const block& gpus) {
  return std::ranges::any_of(booked.nodes, [&](node_id node) { return gpus.on(node) != 0; });
}

[[nodiscard]] inline bool is_for(const booking& booked, std::string_view account) {
  return !booked.account.empty() && is_within(account, booked.account);
}

/// The host may release runs up to `lateness` after their grace, which can delay a job's start
/// and then its own release.
void check_bookings(const auto& load, const sim::schedule& done, duration lateness,
                    findings& found) {
  for (const booking& booked : load.bookings) {
    for (const sim::row& run : done.runs) {
      if (!touches(booked, done.gpus(run)) || run.start >= booked.at + booked.length) continue;
      if (run.start < booked.at) {
        found.check(promise::booking_clear, std::min(run.end, done.end) <= booked.at + 2 * lateness,
                    booked.at, run.owner);
      } else {
        found.check(promise::booking_owner, is_for(booked, load.jobs[run.owner].request.account),
                    run.start, run.owner);
      }
    }
  }
}

}  // namespace allot::testing::detail
