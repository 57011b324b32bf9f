#include <allot/sim/synthetic.hpp>

#include "schedulers/simulation.hpp"
#include "study/replay/study.hpp"
#include "study/report/drawing.hpp"
#include "study/report/figure_list.hpp"
#include "study/report/service_charts.hpp"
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

double area_under(const runtime::gpu_curve& curve, instant end) {
  double gpu_hours = 0;
  instant from{};
  for (const auto& [steps, thousandths] : curve.pieces) {
    const duration length = std::min<duration>(steps * curve.step, end - from);
    gpu_hours += static_cast<double>(thousandths) / 1000 * to_hours(length);
    from += length;
  }
  CHECK(from == end);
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

TEST_CASE("a curve is exact where it has room, and otherwise has the mean of each step") {
  sim::detail::level gpus;
  gpus.add(5s, 22s, 4);
  gpus.add(12s, 13s, 10);
  gpus.add(24s, 1h, 1);
  using pieces = std::vector<std::pair<std::int64_t, std::int64_t>>;
  const auto pieces_in = [](const runtime::gpu_curve& curve) {
    pieces found;
    for (const auto& [steps, thousandths] : curve.pieces) found.emplace_back(steps, thousandths);
    return found;
  };
  CHECK(pieces_in(runtime::curve_of(gpus, 25s, 6)) ==
        pieces{{5, 0}, {7, 4000}, {1, 14'000}, {9, 4000}, {2, 0}, {1, 1000}});
  CHECK(pieces_in(runtime::curve_of(gpus, 25s, 6, 2.5)) ==
        pieces{{5, 0}, {17, 2500}, {2, 0}, {1, 1000}});
  const runtime::gpu_curve coarse = runtime::curve_of(gpus, 25s, 2);
  CHECK(coarse.step == 15s);
  CHECK(pieces_in(coarse) == pieces{{1, 3333}, {1, 2900}});
  CHECK(runtime::curve_of(gpus, 25s, 0).pieces.size() == 1);
  CHECK(runtime::curve_of(gpus, 0s, 6).pieces.empty());
}

TEST_CASE("the charts add up to the figures") {
  const runtime::scenario given = small_lab(GENERATE(1U, 2U));
  const runtime::comparison done =
      runtime::run_study({.policies = {"fair-share", "fifo"}, .with_charts = true}, given);
  for (const runtime::column_result& column : done.columns) {
    const runtime::charts& drawn = column.drawn;
    const sim::figures& figures = column.figures;
    const double capacity = 128 * to_hours(column.end);
    // Each level of a curve is rounded to a thousandth of a GPU.
    const auto covers = [&](const runtime::gpu_curve& curve, double gpu_hours) {
      return near(area_under(curve, column.end), gpu_hours, to_hours(column.end) / 2000);
    };
    const runtime::service_chart& service = drawn.services.at(0);
    CHECK(covers(drawn.held, figures.occupancy.value() * capacity));
    CHECK(covers(service.asked, service.asked_gpu_hours));
    CHECK(
        covers(drawn.jobs_asked, figures.mean_demand.value() * capacity - service.asked_gpu_hours));
    CHECK((figures.fragmentation > 0 &&
           covers(drawn.scattered, figures.fragmentation.value() * capacity)));
    CHECK(near(service.unmet_gpu_hours, figures.unmet_gpu_hours));
    CHECK(near(figures.occupancy, contents_of(drawn.map).gpu_hours / capacity));
    for (const sim::account_figures& own : figures.accounts) {
      const auto chart =
          std::ranges::find(drawn.accounts, own.account, &runtime::account_chart::account);
      REQUIRE(chart != drawn.accounts.end());
      CHECK((chart->share == own.share && chart->wait_p90_s == own.wait_p90_s));
      CHECK(covers(chart->owed, own.owed_gpu_hours));
      CHECK(covers(chart->funded, own.funded_gpu_hours));
      CHECK(covers(chart->unfunded, own.unfunded_gpu_hours));
    }
    std::size_t jobs = 0;
    for (const runtime::size_class& size : drawn.waits) jobs += size.jobs;
    CHECK(jobs == given.load.jobs.size());
  }
}

TEST_CASE("a service with too many shortfalls keeps their count and sum, and the largest") {
  runtime::service_charts services{1, {.end = 1000h}};
  for (int hour = 0; hour < 600; ++hour) {
    services.add_lack(0, hour * 1h, hour * 1h + 15min, 1);
    services.add_lack(0, hour * 1h + 15min, hour * 1h + 30min, hour < 100 ? 1 : 3);
  }
  const runtime::service_chart chart = services.finish(1).at(0);
  CHECK((chart.shortfalls == 600 && near(chart.unmet_gpu_hours, 550)));
  REQUIRE(chart.marked.size() == 500);
  const runtime::shortfall& first = chart.marked[0];
  CHECK((first.start == 100h && first.end == 100h + 30min && first.most_gpus == 3));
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

}  // namespace
}  // namespace allot::test
