// Prints the tables of docs/planning-results.md for the scenarios that it is given.

#include <fmt/core.h>

#include <allot/engine/scheduler.hpp>
#include <allot/presets/baselines.hpp>
#include <allot/sim/measure.hpp>
#include <allot/sim/simulator.hpp>

#include "formats/scenario.hpp"
#include "schedulers/simulation.hpp"

namespace allot::bench {
namespace {

using runtime::scenario;

constexpr int draws = 10;

sim::figures ready_made(const scenario& given, const std::string& policy) {
  std::atomic<double> progress;
  const sim::schedule done = runtime::replay(policy, given.setup, given.load, progress);
  return runtime::figures_of(done, given.setup, given.load);
}

/// Elastic services, with jobs that are never interrupted, in the order that `policies` give.
template <class... Policies>
sim::figures elastic(const scenario& given, const Policies&... policies) {
  const presets::options& options = given.setup.options;
  auto scheduler =
      make_scheduler<runtime::fields>(given.setup.machines, options.placement, options.realtime,
                                      options.min_runtimes(), run_to_completion{}, policies...);
  return sim::measure(given.setup.machines, given.load, sim::simulate(scheduler, given.load));
}

std::string gains(const scenario& given) {
  const double base = ready_made(given, "fifo").value;
  std::string row = fmt::format(" {:.0f} |", base);
  for (const sim::figures& next :
       {elastic(given, fifo{}), ready_made(given, "priority"),
        elastic(given, fixed_priority{}, backfill{}), ready_made(given, "horizon")}) {
    row += fmt::format(" {:+.0f}% |", (next.value / base - 1) * 100);
  }
  return row;
}

/// From `1 / (1 + error)` to `1 + error`, as often over as under.
double wrong_by(double error, detail::random& dice) {
  return std::pow(1 + error, 2 * dice.fraction() - 1);
}

void spoil_estimates(scenario& given, double error, detail::random& dice) {
  for (runtime::task& job : given.load.jobs) {
    job.request.estimate = std::chrono::round<duration>(job.length * wrong_by(error, dice));
  }
}

/// Only the scheduler's copy of the curve changes; real demand stays as it is.
void spoil_forecasts(scenario& given, double error, detail::random& dice) {
  for (service& next : given.setup.options.realtime.services) {
    for (demand_point& point : next.curve.points) {
      point.gpus = static_cast<int>(std::lround(point.gpus * wrong_by(error, dice)));
    }
  }
}

template <class Spoil>
std::string losses(const scenario& given, Spoil spoil) {
  const double base = ready_made(given, "horizon").value;
  std::string row;
  for (const double error : {0.1, 0.3, 1.0}) {
    double value = 0;
    double unmet = 0;
    detail::random dice{1};
    for (int draw = 0; draw < draws; ++draw) {
      scenario spoilt = given;
      spoil(spoilt, error, dice);
      const sim::figures result = ready_made(spoilt, "horizon");
      value += result.value / base / draws;
      unmet += result.unmet_share.value_or(0) / draws;
    }
    row += fmt::format(" {:.1f}% ({:.1f}%) |", value * 100, unmet * 100);
  }
  return row;
}

void study(std::span<char*> folders) {
  std::string first =
      "| Scenario | `fifo` | Elasticity alone | Priority order alone | Both | `horizon` |\n"
      "|---|--:|--:|--:|--:|--:|\n";
  std::string second =
      "| Scenario | Estimates 10% | 30% | 100% | Forecasts 10% | 30% | 100% |\n"
      "|---|--:|--:|--:|--:|--:|--:|\n";
  for (const std::filesystem::path folder : folders) {
    const scenario given = runtime::read_scenario(folder);
    const std::string name = fmt::format("| {} |", (folder / "").parent_path().filename().string());
    first += name + gains(given) + "\n";
    second += name + losses(given, spoil_estimates) + losses(given, spoil_forecasts) + "\n";
  }
  fmt::print("{}\n{}", first, second);
}

}  // namespace
}  // namespace allot::bench

int main(int count, char** arguments) {
  try {
    if (count < 2) throw std::invalid_argument{"usage: allot_planning_study SCENARIO_FOLDER..."};
    allot::bench::study({arguments + 1, arguments + count});
  } catch (const std::exception& failure) {
    static_cast<void>(std::fprintf(stderr, "%s\n", failure.what()));
    return 2;
  }
}
