#include "study/report/ranking.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cmath>
#include <map>
#include <tuple>

namespace allot::runtime {
namespace {

/// Of equals, the earlier is the better rival, since it is nearer to what sites run.
constexpr auto baselines =
    std::to_array<std::string_view>({"fair-tree", "backfill", "priority", "fifo"});

// A kill also shows as lost work, lower goodput and a preemption, so those weigh little.
constexpr auto contested_points = std::to_array<talking_point>({
    {"killed", "killed jobs", 3, 1},
    {"lost_gpu_hours", "lost GPU-hours", 1, 1, 0.1},
    {"unmet_share", "services' unmet demand", 3, 0.0005},
    {"delivered", "owed GPU time delivered", 3, 0.01},
    {"fill", "GPUs at work", 3, 0.01},
    {"goodput", "job time not lost to switching", 1, 0.02},
    {"wait_p90_s", "the 90th-percentile wait", 2, 60, 0.1},
    {"debug_wait_p90_s", "short jobs' 90th-percentile wait", 2, 60, 0.1},
    {"wide_wait_p90_s", "wide jobs' 90th-percentile wait", 2, 60, 0.1},
    {"preemptions", "preemptions", 1, 1, 0.1},
    {"completed", "completed jobs", 1, 1, 0.01},
    {"wait_p50_s", "the median wait", 1, 60, 0.1},
    {"service_idle_gpu_hours", "services' idle GPU-hours", 1, 1, 0.1},
    {"value", "priority-weighted work", 1, 1, 0.02},
});

/// Empty where the figure does not mean what it does in other columns: a replay completes the jobs
/// that were really cancelled.
std::optional<double> comparable(const figure<sim::figures>& which, const column_result& column) {
  if (which.key == "completed" && std::ranges::any_of(column.outcomes, is_cut_short)) return {};
  return which.of(column.figures, column);
}

}  // namespace

admitted_work work_in(const scenario& given, const sim::schedule& done) {
  const workload& load = given.load;
  admitted_work found{.until = load.until};
  for (std::size_t at = 0; at < load.jobs.size(); ++at) {
    const task& job = load.jobs[at];
    if (!done.jobs[at].rejected) continue;
    boost::hash_combine(found.left_out_digest, at);
    found.left_out.add(gpu_hours_of(job));
    found.over_max_min_runtime |=
        job.request.min_runtime > given.setup.options.time_slice.max_min_runtime;
  }
  for (const sim::traffic& service : load.services) {
    boost::hash_combine(found.demand_digest, service.curve.repeat.count());
    for (const demand_point& point : service.curve.points) {
      const int gpus = std::min(point.gpus, service.max_gpus.value_or(point.gpus));
      boost::hash_combine(found.demand_digest, std::pair{point.at.count(), gpus});
      found.demand += gpus;
    }
  }
  return found;
}

const column_result& fullest_replay(const comparison& done) {
  return *std::ranges::min_element(done.columns, {}, [](const column_result& column) {
    const admitted_work& work = column.work;
    return std::tuple{column.is_observed() || column.all_checkpoint,
                      -work.until.value_or(never),
                      work.left_out.gpu_hours,
                      work.left_out.jobs,
                      -work.demand,
                      work.left_out_digest,
                      work.demand_digest};
  });
}

bool is_ranked(const column_result& column, const column_result& fullest) {
  return !column.all_checkpoint && column.work.is_same_as(fullest.work);
}

bool is_baseline(const column_result& column) {
  return std::ranges::count(baselines, column.policy) > 0;
}

std::vector<std::size_t> best_at(const figure<sim::figures>& which, const comparison& done) {
  if (which.aim == better::neither) return {};
  const column_result& fullest = fullest_replay(done);
  std::map<std::size_t, double> values;
  for (std::size_t at = 0; at < done.columns.size(); ++at) {
    const std::optional<double> value = comparable(which, done.columns[at]);
    if (value && is_ranked(done.columns[at], fullest)) values[at] = *value;
  }
  if (values.empty()) return {};
  const auto [least, most] =
      std::ranges::minmax_element(values, {}, [](const auto& next) { return next.second; });
  const std::string best = which.show((which.aim == better::higher ? most : least)->second);
  std::vector<std::size_t> found;
  for (const auto& [at, value] : values) {
    if (which.show(value) == best) found.push_back(at);
  }
  if (found.size() == values.size()) found.clear();
  return found;
}

const figure<sim::figures>& talking_point::measure() const {
  return *std::ranges::find(cluster_figures, key, &figure<sim::figures>::key);
}

int talking_point::verdict(const column_result& subject, const column_result& base) const {
  // A sum over more jobs is no gain.
  if ((key == "completed" || key == "value") && !subject.work.is_same_as(base.work)) return 0;
  const figure<sim::figures>& which = measure();
  const std::optional<double> from = comparable(which, base);
  const std::optional<double> to = comparable(which, subject);
  if (!from || !to || std::abs(*to - *from) < std::max(least, part * std::max(*from, *to)))
    return 0;
  return (*to > *from) == (which.aim == better::higher) ? 1 : -1;
}

std::span<const talking_point> talking_points() { return contested_points; }

int margin(const column_result& subject, const column_result& base) {
  int sum = 0;
  for (const talking_point& point : contested_points) {
    sum += point.weight * point.verdict(subject, base);
  }
  return sum;
}

void sort_strongest_first(std::vector<const column_result*>& columns) {
  std::map<const column_result*, std::tuple<int, int, std::ptrdiff_t, std::string>> weakness;
  for (const column_result* column : columns) {
    int wins = 0;
    int margins = 0;
    for (const column_result* other : columns) {
      const int lead = margin(*column, *other);
      wins += std::clamp(lead, -1, 1);
      margins += lead;
    }
    weakness[column] = {-wins, -margins,
                        std::ranges::find(baselines, column->policy) - baselines.begin(),
                        column->name()};
  }
  std::ranges::sort(columns, {}, [&](const column_result* column) { return weakness.at(column); });
}

}  // namespace allot::runtime
