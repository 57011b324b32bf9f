#include <allot/sim/synthetic.hpp>

#include "schedulers/simulation.hpp"
#include "study/replay/study.hpp"
#include "study/report/drawing.hpp"
#include "study/report/figure_list.hpp"
#include "study/report/summary.hpp"
#include "support/catch.hpp"

namespace allot::test {
namespace {

runtime::scenario small_lab(std::uint64_t seed) {
  const auto lab =
      sim::synthetic_lab<runtime::fields>({.gpus = 128, .length = 200h + 7s, .seed = seed});
  runtime::scenario made{.setup = {.machines = cluster::uniform(16, 8)}, .load = lab.load};
  made.setup.options.budgets.lines = lab.budgets;
  made.setup.options.realtime.services = lab.services;
  made.job_lines.resize(lab.load.jobs.size());
  return made;
}

double area_under(const std::vector<double>& means, duration step, instant end) {
  double gpu_hours = 0;
  instant from{};
  for (const double gpus : means) {
    gpu_hours += gpus * to_hours(std::min(step, end - from));
    from += step;
  }
  return gpu_hours;
}

struct map_contents {
  std::size_t boxes = 0;
  double gpu_hours = 0;
};

/// What the page would draw of a map.
map_contents contents_of(const runtime::gpu_map& map) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::size_t at = 0;
  const auto next = [&] {
    std::int64_t value = 0;
    for (std::int64_t weight = 1;; weight *= 32) {
      const auto digit = static_cast<std::int64_t>(digits.find(map.rows.at(at++)));
      value += digit % 32 * weight;
      if (digit < 32) return value;
    }
  };
  const auto drawn = [](std::int64_t first, std::int64_t length, std::int64_t cell) {
    const std::int64_t half = (cell - 1) / 2;
    return ((first + length + half) / cell - (first + half) / cell) * cell;
  };
  map_contents found;
  for (std::int64_t start = 0; at < map.rows.size();) {
    next();  // Its kind, and its owner.
    next();
    const std::int64_t change = next();
    start += change % 2 == 0 ? change / 2 : -(change + 1) / 2;
    const std::int64_t seconds = drawn(start, next(), map.seconds_apart);
    next();  // Its unfunded length.
    for (std::int64_t ranges = next(); ranges > 0; --ranges, ++found.boxes) {
      const std::int64_t first = next();
      found.gpu_hours += static_cast<double>(seconds * drawn(first, next(), map.gpus_apart)) / 3600;
    }
  }
  return found;
}

TEST_CASE("a series has the mean of each step, and of a last one that is cut short") {
  runtime::gpu_series series{25s, 10s};
  series.add(5s, 22s, 4);
  series.add(12s, 13s, 10);
  series.add(24s, 1h, 1);
  const std::vector<double> means = series.means();
  REQUIRE(means.size() == 3);
  CHECK((near(means[0], 2) && near(means[1], 5) && near(means[2], 1.8)));
  CHECK(runtime::gpu_series{0s, 1s}.means().empty());
}

TEST_CASE("the charts add up to the figures") {
  const runtime::scenario given = small_lab(GENERATE(1U, 2U));
  const runtime::comparison done =
      runtime::run_study({.policies = {"fair-share", "fifo"}, .with_charts = true}, given);
  for (const runtime::column_result& column : done.columns) {
    const runtime::charts& drawn = column.drawn;
    const auto part = [&](const std::vector<double>& means) {
      return area_under(means, drawn.step, column.end) / (128 * to_hours(column.end));
    };
    CHECK(near(column.figures.occupancy, part(drawn.jobs_held) + part(drawn.services_held)));
    CHECK(near(column.figures.mean_demand, part(drawn.jobs_asked) + part(drawn.services_asked)));
    CHECK((part(drawn.scattered) > 0 && near(column.figures.fragmentation, part(drawn.scattered))));
    CHECK(near(column.figures.occupancy,
               contents_of(drawn.map).gpu_hours / (128 * to_hours(column.end))));
    std::size_t jobs = 0;
    for (const runtime::size_class& size : drawn.waits) jobs += size.jobs;
    CHECK(jobs == given.load.jobs.size());
  }
}

TEST_CASE("a map that must be sampled keeps to its room, and shows as much use") {
  runtime::scenario given = small_lab(3);
  for (const runtime::task& job : given.load.jobs) given.observed_starts.emplace_back(job.submit);
  std::atomic<double> progress;
  const sim::schedule done = GENERATE(true, false)
                                 ? runtime::observed_schedule(given)
                                 : runtime::replay("fair-share", given.setup, given.load, progress);
  const auto mapped = [&](std::size_t room) {
    return contents_of(runtime::map_gpus(given.setup.machines, given.load, done, room));
  };
  const map_contents whole = mapped(1'000'000);
  const map_contents sampled = mapped(whole.boxes / 2);
  CHECK((sampled.boxes <= whole.boxes / 2 && sampled.boxes > whole.boxes / 4));
  CHECK(near(sampled.gpu_hours / whole.gpu_hours, 1, 0.05));
  CHECK(mapped(1).boxes <= 1);
}

TEST_CASE("a replay's starts, given back as observed, have the replay's figures") {
  runtime::scenario given = small_lab(4);
  given.setup.options.realtime.services.clear();
  given.load.services.clear();
  given.load.until.reset();
  given.observed_starts.resize(given.load.jobs.size());
  const runtime::study plan{.policies = {"backfill"}, .with_observed = true};
  std::atomic<double> progress;
  const sim::schedule replayed = runtime::replay("backfill", given.setup, given.load, progress);
  const sim::figures figures = runtime::figures_of(replayed, given.setup, given.load);
  for (const sim::row& run : replayed.runs) given.observed_starts[run.owner] = run.start;
  const runtime::column_result seen = runtime::run_study(plan, given).columns.at(1);
  CHECK(seen.knows == runtime::knowledge::capacity);
  for (const auto& figure : runtime::cluster_figures) {
    CAPTURE(figure.key);
    if (figure.needs == runtime::knowledge::all) continue;
    CHECK(figure.of(seen.figures, seen) == figure.get(figures));
  }
}

TEST_CASE("the sentence names what gets better and what gets worse, and passes over noise") {
  runtime::comparison done{.columns = {{.policy = "new"}, {.policy = "old"}}};
  CHECK(runtime::differences(done).at(0) == "No job ran.");
  done.columns[0].figures = {
      .jobs = 1, .preemptions = 12, .fill = 0.901, .delivered = 0.9, .wait_p90_s = 60};
  done.columns[1].figures = {.fill = 0.9, .delivered = 0.5, .wait_p90_s = 7200};
  CHECK(runtime::differences(done).at(0) ==
        "Against old, new raises owed GPU time delivered from 50.0% to 90.0% and cuts the "
        "90th-percentile wait from 2.0 h to 60 s; but it raises preemptions from 0 to 12.");

  done.columns.push_back({.policy = "observed", .knows = runtime::knowledge::times});
  done.columns[2].figures = {.delivered = 0.1, .wait_p90_s = 70};
  REQUIRE(runtime::differences(done).size() == 1);
  CHECK(runtime::differences(done)[0].starts_with(
      "Against what really happened, new changes little. Against old, new raises owed"));

  done.columns[0].settings = {{"time_slice.grace", "1m"}};
  done.columns[1].settings = {{"time_slice.grace", "5m"}};
  done.columns[1].policy = "new";
  CHECK(
      mentions(runtime::differences(done).at(0),
               "Going from grace=1m to grace=5m, new cuts preemptions from 12 to 0; but it cuts"));
}

}  // namespace
}  // namespace allot::test
