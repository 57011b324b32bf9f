#include "study/report/drawing.hpp"

#include <algorithm>
#include <allot/sim/detail/percentile.hpp>
#include <bit>
#include <map>

#include "schedulers/simulation.hpp"
#include "study/report/term_history.hpp"

namespace allot::runtime {
namespace {

/// A round length that cuts the replay into at most 1,000 steps.
duration series_step(instant end) {
  constexpr int most_steps = 1000;
  for (const int seconds :
       {1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10'800, 21'600, 43'200}) {
    if (end <= std::chrono::seconds{seconds} * most_steps) return std::chrono::seconds{seconds};
  }
  return std::chrono::ceil<std::chrono::days>(end / most_steps);
}

}  // namespace

gpu_series::gpu_series(instant end, duration step)
    : end_{end},
      step_{step},
      changes_(static_cast<std::size_t>((end + step - duration{1}) / step)),
      missed_(changes_.size()) {}

void gpu_series::add(instant from, instant until, int gpus) {
  if (from >= until) return;
  change(from, gpus);
  change(until, -gpus);
}

void gpu_series::change(instant at, int by) {
  if (at >= end_) return;
  const auto step = static_cast<std::size_t>(at / step_);
  changes_[step] += by;
  missed_[step] += by * to_seconds(at % step_);
}

std::vector<double> gpu_series::means() const {
  std::vector<double> found;
  std::int64_t level = 0;
  instant from{};
  for (std::size_t step = 0; step < changes_.size(); ++step, from += step_) {
    level += changes_[step];
    const double length = to_seconds(std::min(step_, end_ - from));
    found.push_back(static_cast<double>(level) - missed_[step] / length);
  }
  return found;
}

column_result measured_column(const std::string& policy, const scenario& given,
                              const sim::schedule& done, std::size_t boxes) {
  column_result column{.policy = policy, .gpus = given.setup.machines.gpus(), .end = done.end};
  if (boxes == 0) {
    column.figures = figures_of(done, given.setup, given.load);
    return column;
  }
  const duration step = series_step(done.end);
  const gpu_series none{done.end, step};
  auto [jobs_asked, jobs_held, services_asked, services_held, scattered] =
      std::array{none, none, none, none, none};
  const term_history terms{given.load, done};
  for (const sim::row& run : done.runs) jobs_held.add(run.start, run.end, terms.of(run).gpus);
  for (const sim::row& held : done.service_rows) {
    services_held.add(held.start, held.end, done.gpus(held).count());
  }

  const auto into = [](gpu_series& series) { return std::bind_front(&gpu_series::add, &series); };
  std::map<int, std::vector<double>> waits_by_size;
  const auto on_wait = [&waits_by_size](int gpus, double seconds) {
    waits_by_size[static_cast<int>(std::bit_floor(static_cast<unsigned>(gpus)))].push_back(seconds);
  };
  column.figures = figures_of(done, given.setup, given.load,
                              {into(jobs_asked), into(services_asked), into(scattered), on_wait});

  column.drawn = {.step = step,
                  .jobs_asked = jobs_asked.means(),
                  .jobs_held = jobs_held.means(),
                  .services_asked = services_asked.means(),
                  .services_held = services_held.means(),
                  .scattered = scattered.means(),
                  .map = map_gpus(given.setup.machines, given.load, done, boxes)};
  for (auto& [least_gpus, waits] : waits_by_size) {
    column.drawn.waits.push_back({least_gpus, waits.size(),
                                  sim::detail::percentile(waits, 0.5).value_or(0),
                                  sim::detail::percentile(waits, 0.9).value_or(0)});
  }
  return column;
}

}  // namespace allot::runtime
