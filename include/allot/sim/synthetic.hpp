#pragma once

#include <algorithm>
#include <allot/detail/random.hpp>
#include <allot/parts/share_table.hpp>
#include <allot/policy/service.hpp>
#include <allot/sim/workload.hpp>
#include <array>
#include <cmath>
#include <numbers>

namespace allot::sim {

/// The make-up of a synthetic research lab.
struct lab_options {
  int gpus = 1024;
  int teams = 15;
  int researchers_per_team = 10;
  /// The GPUs asked for at any moment, over the GPUs that there are.
  double demand = 2.5;
  duration length = std::chrono::hours{14 * 24};
  std::uint64_t seed = 1;
  /// The part of the jobs that can checkpoint. The others give a time limit.
  double resumable = 1;
};

template <class Data = no_data>
struct lab {
  std::vector<budget> budgets{};
  std::vector<service> services{};
  workload<Data> load{};
};

namespace detail {

/// One kind of job, and its part of all jobs.
struct job_kind {
  double part = 0;
  int least_gpus = 1;
  int doublings = 1;
  double least_hours = 0;
  double most_hours = 0;
};

inline constexpr std::array<job_kind, 4> job_kinds{{
    {0.55, 1, 2, 0.02, 0.25},  // debugging
    {0.32, 1, 4, 0.5, 12},     // experiments
    {0.12, 8, 2, 4, 48},       // training
    {0.01, 32, 3, 4, 48},      // pretraining
}};

template <class Data>
[[nodiscard]] task<Data> draw_job(allot::detail::random& dice, int most_gpus) {
  double roll = dice.fraction();
  const job_kind* kind = job_kinds.data();
  for (; kind != &job_kinds.back() && roll > kind->part; ++kind) roll -= kind->part;
  const double hours =
      kind->least_hours * std::pow(kind->most_hours / kind->least_hours, dice.fraction());
  task<Data> made{.length = std::chrono::seconds{std::llround(hours * 3600)}};
  made.request.gpus = std::min(kind->least_gpus << dice.below(kind->doublings), most_gpus);
  // People know roughly how long a job takes.
  made.request.min_runtime = longest_min_runtime;
  for (const int minutes : {240, 60, 15}) {
    if (made.length <= std::chrono::minutes{minutes})
      made.request.min_runtime = std::chrono::minutes{minutes};
  }
  made.request.estimate =
      std::chrono::hours{std::llround(std::ceil(hours * (1 + dice.fraction())))};
  return made;
}

template <class Data>
void forbid_checkpoints(task<Data>& made) {
  job<Data>& request = made.request;
  request.resumable = false;
  request.time_limit = made.length <= request.min_runtime ? request.min_runtime : request.estimate;
}

[[nodiscard]] inline service daily_service(int peak) {
  service chat{.name = "chat", .curve = {.repeat = std::chrono::hours{24}}};
  for (int step = 0; step < 48; ++step) {
    const double busy = 0.625 - 0.375 * std::cos((step - 6) * std::numbers::pi / 24);
    chat.curve.points.push_back(
        {std::chrono::minutes{30 * step}, static_cast<int>(std::lround(peak * busy))});
  }
  return chat;
}

}  // namespace detail

/// A seeded workload. Teams have unequal shares, and appetites that ignore them; the hungrier mark
/// their jobs with higher priorities. One service follows a daily curve up to an eighth of the
/// GPUs.
template <class Data = no_data>
[[nodiscard]] lab<Data> synthetic_lab(const lab_options& options = {}) {
  allot::detail::random dice{options.seed};
  lab<Data> made{.services = {detail::daily_service(options.gpus / 8)}};
  made.load = {.services = {{"chat", made.services[0].curve}},
               .checkpoint = std::chrono::seconds{60},
               .restart = std::chrono::seconds{120},
               .until = options.length};
  std::vector<double> appetite_so_far;
  std::vector<std::string> teams;
  for (int team = 1; team <= options.teams; ++team) {
    teams.push_back((team < 10 ? "team-0" : "team-") + std::to_string(team));
    made.budgets.push_back({teams.back(), 1.0 + dice.below(4)});
    made.budgets.push_back({teams.back() + "/*", 1});
    const double appetite = 1 + 5 * dice.fraction() * dice.fraction();
    appetite_so_far.push_back(appetite + (team > 1 ? appetite_so_far.back() : 0));
  }
  const auto add_job = [&](instant submit) -> const task<Data>& {
    task<Data>& next =
        made.load.jobs.emplace_back(detail::draw_job<Data>(dice, std::max(1, options.gpus / 8)));
    const auto chosen = std::lower_bound(appetite_so_far.begin(), appetite_so_far.end(),
                                         dice.fraction() * appetite_so_far.back());
    const auto team = static_cast<std::size_t>(chosen - appetite_so_far.begin());
    const double appetite = *chosen - (team > 0 ? *(chosen - 1) : 0);
    next.name = "job-" + std::to_string(made.load.jobs.size());
    next.submit = submit;
    next.request.account = teams[team];
    next.request.user =
        teams[team].substr(5) + "-" + std::to_string(1 + dice.below(options.researchers_per_team));
    next.request.priority = 1 + dice.below(static_cast<int>(appetite) + 1);
    return next;
  };
  // A backlog sets the demand. New work then comes about as fast as the cluster can do it.
  const double serving = options.gpus / 8.0 * 0.625;
  for (double asked = serving; asked < options.demand * options.gpus;) {
    asked += add_job(instant{}).request.gpus;
  }
  double gpu_hours = 0;
  constexpr int sample = 20'000;
  for (int count = 0; count < sample; ++count) {
    const task<Data> next = detail::draw_job<Data>(dice, std::max(1, options.gpus / 8));
    gpu_hours += next.request.gpus * to_hours(next.length) / sample;
  }
  const double gap_seconds = 3600 * gpu_hours / (options.gpus - serving);
  for (double at = 0;
       (at -= gap_seconds * std::log(dice.fraction())) < to_seconds(options.length);) {
    add_job(std::chrono::seconds{static_cast<std::int64_t>(at)});
  }
  for (task<Data>& next : made.load.jobs) {
    if (!dice.chance(options.resumable)) detail::forbid_checkpoints(next);
  }
  return made;
}

}  // namespace allot::sim
