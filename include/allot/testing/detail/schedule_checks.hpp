#pragma once

#include <algorithm>
#include <allot/core/booking.hpp>
#include <allot/presets/options.hpp>
#include <allot/sim/schedule.hpp>
#include <allot/sim/workload.hpp>
#include <allot/testing/detail/findings.hpp>

/// The promises that a finished schedule can show broken. None of this asks the scheduler.
namespace allot::testing::detail {

[[nodiscard]] inline bool is_within(std::string_view account, std::string_view branch) {
  return account.starts_with(branch) &&
         (account.size() == branch.size() || account[branch.size()] == '/');
}

/// Whether every cap above a job has room for so long a run, even on the dearest node.
[[nodiscard]] bool fits_caps(const cluster& machines, const budgets& tree, const auto& request,
                             double hours) {
  double dearest = 0;
  for (node_id node = 0; node < machines.size(); ++node) {
    dearest = std::max(dearest, machines[node].cost);
  }
  return std::all_of(tree.lines.begin(), tree.lines.end(), [&](const budget& line) {
    return !is_within(request.account, line.account) ||
           dearest * request.gpus * hours <= line.cap_gpu_hours.value_or(HUGE_VAL);
  });
}

/// Whether a job's limit is certain to protect it.
[[nodiscard]] bool must_run_to_limit(const cluster& machines, const presets::options& given,
                                     const auto& request) {
  if (request.resumable || request.min_runtime == duration::zero()) return false;
  duration longest = given.time_slice.max_time_limit;
  std::size_t nearest = 0;
  for (const budget& line : given.budgets.lines) {
    if (!line.max_time_limit || !is_within(request.account, line.account)) continue;
    if (line.account.size() > nearest) longest = *line.max_time_limit;
    nearest = std::max(nearest, line.account.size());
  }
  const duration limit = request.time_limit.value_or(duration{});
  const double charged = to_hours(limit) * std::max(given.time_slice.time_limit_cost, 1.0);
  return limit > duration::zero() && limit <= longest &&
         fits_caps(machines, given.budgets, request, charged);
}

void check_time_limits(const cluster& machines, const presets::options& given, const auto& load,
                       const sim::schedule& done, findings& found) {
  for (const sim::row& run : done.runs) {
    const auto& request = load.jobs[run.owner].request;
    if (!must_run_to_limit(machines, given, request)) continue;
    const bool kept = run.notice >= run.start + *request.time_limit;
    if (!kept || std::min(run.end, done.end) - run.start > given.time_slice.max_min_runtime) {
      found.check(promise::time_limit, kept, run.notice, run.owner);
    }
  }
}

struct charge {
  instant from{};
  instant until{};
  double gpus = 0;
};

/// A booking is charged whole, and the runs on its nodes are not charged again.
void add_booked(const booking& booked, const cluster& machines, const auto& load,
                const sim::schedule& done, std::vector<charge>& charges) {
  const instant until = std::min(booked.at + booked.length, done.end);
  for (node_id node = 0; node < machines.size(); ++node) {
    if (std::ranges::count(booked.nodes, node) == 0) continue;
    charges.push_back({booked.at, until, machines[node].gpus * machines[node].cost});
    for (const sim::row& run : done.runs) {
      if (run.funded == never || !is_within(load.jobs[run.owner].request.account, booked.account))
        continue;
      charges.push_back({std::max(run.funded, booked.at), std::min({run.notice, run.end, until}),
                         -std::popcount(done.gpus(run).on(node)) * machines[node].cost});
    }
  }
}

/// The time that a run takes to save is left out, since a cap gives notice only once it is met.
/// A window counts as a test if it comes within a tenth of its cap.
void check_caps(const cluster& machines, const presets::options& given, const auto& load,
                const sim::schedule& done, findings& found) {
  for (const budget& line : given.budgets.lines) {
    if (!line.cap_gpu_hours) continue;
    std::vector<charge> charges;
    for (const sim::row& run : done.runs) {
      if (run.funded == never || !is_within(load.jobs[run.owner].request.account, line.account))
        continue;
      charges.push_back({run.funded, std::min({run.notice, run.end, done.end}),
                         static_cast<double>(machines.rate(done.gpus(run))) / cost_scale});
    }
    for (const booking& booked : load.bookings) {
      if (is_within(booked.account, line.account))
        add_booked(booked, machines, load, done, charges);
    }
    // The fullest window begins as some charge does, or ends as one does.
    for (const charge& edge : charges) {
      for (const instant end : {edge.from + given.ledger.window, edge.until}) {
        double used = 0;
        for (const charge& next : charges) {
          const duration inside =
              std::min(next.until, end) - std::max(next.from, end - given.ledger.window);
          used += next.gpus * to_hours(std::max(inside, duration{}));
        }
        if (used < 0.9 * *line.cap_gpu_hours) continue;
        found.check(promise::cap, used <= *line.cap_gpu_hours + 1e-3, end, line.account);
      }
    }
  }
}

/// The part of all GPU time that went to one user's jobs.
[[nodiscard]] double part_of(std::string_view user, const auto& load, const sim::schedule& done) {
  double own = 0;
  double all = 0;
  for (const sim::row& run : done.runs) {
    const auto& request = load.jobs[run.owner].request;
    const double held = request.gpus * to_hours(std::min(run.end, done.end) - run.start);
    own += request.user == user ? held : 0;
    all += held;
  }
  return all > 0 ? own / all : 0;
}

}  // namespace allot::testing::detail
