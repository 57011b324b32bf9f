#include "study/report/drawing.hpp"

#include <allot/sim/detail/percentile.hpp>
#include <bit>
#include <map>

#include "schedulers/simulation.hpp"
#include "study/report/account_charts.hpp"
#include "study/report/ranking.hpp"
#include "study/report/service_charts.hpp"
#include "study/report/term_history.hpp"

namespace allot::runtime {
namespace {

/// The pieces of each curve of the whole cluster.
constexpr std::size_t cluster_curve_room = 1500;

sim::detail::level all_held(const workload& load, const sim::schedule& done) {
  sim::detail::level held;
  const term_history terms{load, done};
  for (const sim::row& run : done.runs) held.add(run.start, run.end, terms.of(run).gpus);
  for (const sim::row& row : done.service_rows)
    held.add(row.start, row.end, done.gpus(row).count());
  return held;
}

}  // namespace

column_result measured_column(const std::string& policy, const scenario& given,
                              const sim::schedule& done, std::size_t boxes) {
  column_result column{.policy = policy,
                       .gpus = given.setup.machines.gpus(),
                       .end = done.end,
                       .work = work_in(given, done)};
  if (boxes == 0) {
    column.figures = figures_of(done, given.setup, given.load);
    return column;
  }
  sim::detail::level asked;
  sim::detail::level scattered;
  account_charts accounts{given.load, done};
  service_charts services{given.load.services.size(), done};
  std::map<int, std::vector<double>> waits_by_size;
  const auto into = [](sim::detail::level& sum) {
    return [&sum](instant from, instant until, int gpus) { sum.add(from, until, gpus); };
  };
  const auto on_wait = [&](std::string_view account, int gpus, double seconds) {
    accounts.add_wait(account, seconds);
    waits_by_size[static_cast<int>(std::bit_floor(static_cast<unsigned>(gpus)))].push_back(seconds);
  };
  column.figures =
      figures_of(done, given.setup, given.load,
                 {.job_asked = into(asked),
                  .claimed = std::bind_front(&account_charts::add_claim, &accounts),
                  .service_asked = std::bind_front(&service_charts::add_demand, &services),
                  .service_lacked = std::bind_front(&service_charts::add_lack, &services),
                  .scattered = into(scattered),
                  .waited = on_wait,
                  .shared = std::bind_front(&account_charts::set_share, &accounts)});

  sim::detail::level held = all_held(given.load, done);
  column.drawn = {.jobs_asked = curve_of(asked, done.end, cluster_curve_room),
                  .held = curve_of(held, done.end, cluster_curve_room),
                  .scattered = curve_of(scattered, done.end, cluster_curve_room),
                  .accounts = accounts.finish(column.gpus, boxes),
                  .services = services.finish(boxes),
                  .map = map_gpus(given.setup.machines, given.load, done, boxes)};
  for (auto& [least_gpus, waits] : waits_by_size) {
    column.drawn.waits.push_back({least_gpus, waits.size(),
                                  sim::detail::percentile(waits, 0.5).value_or(0),
                                  sim::detail::percentile(waits, 0.9).value_or(0)});
  }
  return column;
}

}  // namespace allot::runtime
