#include <fmt/format.h>

#include <allot/sim/measure.hpp>
#include <array>
#include <future>

#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "schedulers/replay_of.hpp"

namespace allot::runtime {
namespace {

struct ready_made {
  std::string_view name;
  std::unique_ptr<replay> (*start)(const config&, const sim::workload<>&);
};

constexpr std::array<ready_made, 5> schedulers{{{"fair-share", replay_fair_share},
                                                {"horizon", replay_horizon},
                                                {"fifo", replay_fifo},
                                                {"backfill", replay_backfill},
                                                {"priority", replay_priority}}};

}  // namespace

std::vector<std::string_view> policy_names() {
  std::vector<std::string_view> names;
  names.reserve(schedulers.size());
  for (const ready_made& next : schedulers) names.push_back(next.name);
  return names;
}

std::unique_ptr<replay> start_replay(std::string_view policy, const config& setup,
                                     const sim::workload<>& load) {
  for (const ready_made& next : schedulers) {
    if (next.name == policy) return next.start(setup, load);
  }
  throw input_error{fmt::format("there is no policy {}, only {}{}", in_quotes(policy),
                                fmt::join(policy_names(), ", "),
                                detail::did_you_mean(policy, policy_names()))};
}

void check_options(const config& setup) {
  const sim::workload<> nothing;
  replay_fair_share(setup, nothing);
  replay_horizon(setup, nothing);
}

std::vector<result> run_policies(const std::vector<std::string>& policies, const config& setup,
                                 const sim::workload<>& load) {
  const sim::yardstick rules{setup.options.budgets.lines, setup.options.placement.adjacent_nodes};
  std::vector<std::unique_ptr<replay>> replays;
  replays.reserve(policies.size());
  for (const std::string& policy : policies) replays.push_back(start_replay(policy, setup, load));

  std::vector<result> results(policies.size());
  std::vector<std::future<void>> running;
  for (std::size_t at = 0; at < policies.size(); ++at) {
    running.push_back(std::async(at == 0 ? std::launch::deferred : std::launch::async, [&, at] {
      results[at] = {policies[at], std::exchange(replays[at], nullptr)->finish()};
      results[at].figures = sim::measure(setup.machines, load, results[at].schedule, rules);
    }));
  }
  for (std::future<void>& next : running) next.get();
  return results;
}

}  // namespace allot::runtime
