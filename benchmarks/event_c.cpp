// The events of `event/1024`, played through C++ and through allot.h in turns.

#include <allot.h>
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <allot/presets/fair_share.hpp>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "busy.hpp"

namespace allot::bench {
namespace {

auto plain_scheduler(const testing::cluster_scale& size) {
  return make_scheduler(size.machines(), presets::fair_share(size.options()));
}

std::string config_of(const testing::cluster_scale& size) {
  std::string toml = fmt::format(
      "[[nodes]]\ncount = {}\ngpus = 8\nmodel = \"H100\"\n[time_slice]\nlend_idle = "
      "true\n[budgets]\n",
      size.gpus / 8);
  for (const budget& line : size.options().budgets.lines)
    toml += fmt::format("\"{}\" = {}\n", line.account, line.share.value);
  return toml;
}

/// A submit, a release or neither, and then perhaps a `decide`.
struct step {
  instant now{};
  std::optional<job<>> submitted{};
  std::optional<run_id> released{};
  outcome result{};
  std::optional<std::size_t> decisions{};
  /// For C: as long as a UUID, which is what many hosts use.
  std::string name{};
};

/// Stands in for a scheduler, and writes down what it is told.
struct recorder {
  using job_type = job<>;

  status submit(instant now, const job<>& request) {
    steps->push_back({.now = now, .submitted = request, .name = name_of(request.id)});
    return inner.submit(now, request);
  }
  status released(instant now, run_id run, outcome result) {
    steps->push_back({.now = now, .released = run, .result = result, .name = name_of(run.job)});
    return inner.released(now, run, result);
  }
  status demand(instant /*now*/, std::string_view /*service*/, int /*gpus*/) {
    return {error_code::unknown, "there are no services"};
  }
  std::span<const decision> decide(instant now) {
    if (steps->back().decisions) steps->push_back({.now = now});
    const std::span<const decision> made = inner.decide(now);
    steps->back().decisions = made.size();
    return made;
  }
  [[nodiscard]] instant next_wakeup() const { return inner.next_wakeup(); }

  static std::string name_of(job_id id) {
    return fmt::format("{:08x}-4f1c-4e0b-9a57-{:012x}", id * 2654435761U % (1ULL << 32U), id);
  }

  decltype(plain_scheduler({})) inner;
  std::vector<step>* steps;
};

allot_job c_job_of(const step& next) {
  const job<>& from = next.submitted.value();
  allot_job made{};
  made.size = sizeof made;
  made.id = next.name.c_str();
  made.account = from.account.c_str();
  made.user = from.user.c_str();
  made.gpus = from.gpus;
  made.priority = from.priority;
  made.min_runtime = from.min_runtime.value_or(duration{}).count();
  made.estimate = from.estimate.value_or(duration{}).count();
  made.time_limit = from.time_limit.value_or(duration{}).count();
  if (!from.resumable) made.flags |= ALLOT_NOT_RESUMABLE;
  if (from.min_runtime == duration::zero()) made.flags |= ALLOT_UNFUNDED;
  return made;
}

/// Each of these two returns whether all went as it was recorded.
bool play(auto& scheduler, const step& next) {
  if (next.submitted && !scheduler.submit(next.now, *next.submitted)) return false;
  if (next.released && !scheduler.released(next.now, *next.released, next.result)) return false;
  return !next.decisions || scheduler.decide(next.now).size() == next.decisions;
}

bool play_in_c(allot_scheduler* scheduler, const step& next) {
  const std::int64_t now = next.now.count();
  allot_error* error = nullptr;
  if (next.submitted) {
    const allot_job request = c_job_of(next);
    error = allot_submit(scheduler, now, &request);
  } else if (next.released) {
    error = allot_released(scheduler, now, next.name.c_str(), next.released->attempt,
                           next.result == outcome::completed ? ALLOT_COMPLETED : ALLOT_PREEMPTED);
  }
  const allot_decision* made = nullptr;
  if (error == nullptr && next.decisions) error = allot_decide(scheduler, now, &made);
  std::size_t count = 0;
  for (; made != nullptr; made = made->next) ++count;
  return error == nullptr && count == next.decisions.value_or(0);
}

/// For benchmarks/languages.py: the config, and then a line for each step.
void write_steps(const char* file, const std::string& config, std::span<const step> steps) {
  std::ofstream out{file};
  out << nlohmann::json(config) << '\n';
  const auto length = [](std::optional<duration> given) {
    return given ? nlohmann::json(given->count()) : nlohmann::json{};
  };
  for (const step& next : steps) {
    nlohmann::json line{{"now", next.now.count()}, {"id", next.name}};
    if (const auto& request = next.submitted) {
      line["job"] = {{"account", request->account},
                     {"user", request->user},
                     {"gpus", request->gpus},
                     {"priority", request->priority},
                     {"resumable", request->resumable}};
      line["lengths"] = {{"min_runtime", length(request->min_runtime)},
                         {"estimate", length(request->estimate)},
                         {"time_limit", length(request->time_limit)}};
    }
    if (next.released) {
      line["attempt"] = next.released->attempt;
      line["outcome"] = next.result == outcome::completed ? "completed" : "preempted";
    }
    if (next.decisions) line["decisions"] = *next.decisions;
    out << line << '\n';
  }
}

void event_c(benchmark::State& state) {
  constexpr std::size_t turn = 2'000;
  const testing::cluster_scale size = scale_of(state);
  std::vector<step> steps;
  testing::busy_cluster host{recorder{plain_scheduler(size), &steps}, size};
  host.warm_up(usual_warm_up);
  const std::size_t warm = steps.size();
  for (; steps.size() < warm + turn * static_cast<std::size_t>(state.max_iterations);
       host.prepare())
    host.event();
  const std::string toml = config_of(size);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
  if (const char* file = std::getenv("ALLOT_EVENTS_FILE")) write_steps(file, toml, steps);

  auto in_cpp = plain_scheduler(size);
  allot_config config{};
  config.size = sizeof config;
  config.toml = toml.c_str();
  allot_scheduler* in_c = nullptr;
  bool as_recorded = allot_open(&config, &in_c) == nullptr;
  for (const step& next : std::span{steps}.first(warm))
    as_recorded &= play(in_cpp, next) && play_in_c(in_c, next);

  std::vector<double> cpp_times;
  std::vector<double> c_times;
  const auto take_turn = [&](std::vector<double>& times, auto play_one) {
    for (const step& next : std::span{steps}.subspan(warm + times.size(), turn)) {
      const auto began = std::chrono::steady_clock::now();
      as_recorded &= play_one(next);
      times.push_back(
          std::chrono::duration<double, std::micro>{std::chrono::steady_clock::now() - began}
              .count());
    }
  };
  for ([[maybe_unused]] auto iteration : state) {
    take_turn(cpp_times, [&](const step& next) { return play(in_cpp, next); });
    take_turn(c_times, [&](const step& next) { return play_in_c(in_c, next); });
  }
  allot_close(in_c);
  if (!as_recorded) return state.SkipWithError("the two did not decide alike");

  state.counters["events"] = static_cast<double>(c_times.size());
  const auto report = [&](const std::string& name, auto figure) {
    state.counters["cpp_" + name + "_us"] = figure(cpp_times);
    state.counters["c_" + name + "_us"] = figure(c_times);
    state.counters[name + "_ratio"] = figure(c_times) / figure(cpp_times);
  };
  report("mean", [](const std::vector<double>& all) {
    return std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size());
  });
  report("p50", [](std::vector<double> all) { return sim::detail::percentile(all, 0.5).value(); });
  report("p99", [](std::vector<double> all) { return sim::detail::percentile(all, 0.99).value(); });
}

BENCHMARK(event_c)->Arg(1024)->Iterations(50)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace allot::bench
