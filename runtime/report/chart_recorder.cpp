#include "report/chart_recorder.hpp"

#include <algorithm>
#include <allot/sim/detail/percentile.hpp>
#include <bit>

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

chart_recorder::chart_recorder(const workload& load, const sim::schedule& done)
    : step_{series_step(done.end)}, jobs_asked_{done.end, step_} {
  for (const sim::row& run : done.runs) {
    jobs_held_.add(run.start, run.end, load.jobs[run.owner].request.gpus);
  }
  for (const sim::row& held : done.service_rows) {
    services_held_.add(held.start, held.end, done.gpus(held).count());
  }
}

sim::detail::taps chart_recorder::taps() {
  const auto into = [](gpu_series& series) {
    return [&series](instant from, instant until, int gpus) { series.add(from, until, gpus); };
  };
  return {into(jobs_asked_), into(services_asked_), into(scattered_),
          [this](int gpus, double seconds) {
            const auto least = static_cast<int>(std::bit_floor(static_cast<unsigned>(gpus)));
            waits_by_size_[least].push_back(seconds);
          }};
}

charts chart_recorder::finish() {
  charts made{.step = step_,
              .jobs_asked = jobs_asked_.means(),
              .jobs_held = jobs_held_.means(),
              .services_asked = services_asked_.means(),
              .services_held = services_held_.means(),
              .scattered = scattered_.means()};
  for (auto& [least_gpus, waits] : waits_by_size_) {
    made.waits.push_back({least_gpus, waits.size(), sim::detail::percentile(waits, 0.5).value_or(0),
                          sim::detail::percentile(waits, 0.9).value_or(0)});
  }
  return made;
}

}  // namespace allot::runtime
