#include "replay/replay.hpp"

#include <allot/sim/measure.hpp>
#include <allot/sim/simulator.hpp>
#include <future>

namespace allot::runtime {

moment replay_to(instant time, job_id job, std::string_view policy, const config& setup,
                 const workload& load) {
  const std::unique_ptr<any_scheduler> scheduler = open_scheduler(policy, setup);
  sim::simulator<any_scheduler&, fields> host{*scheduler, load};
  host.run_to(time);
  return {host.so_far(), scheduler->explain(job)};
}

std::vector<result> run_policies(const std::vector<std::string>& policies, const config& setup,
                                 const workload& load) {
  const sim::yardstick rules{setup.options.budgets.lines, setup.options.placement.adjacent_nodes};
  std::vector<std::unique_ptr<any_scheduler>> schedulers;
  schedulers.reserve(policies.size());
  for (const std::string& policy : policies) schedulers.push_back(open_scheduler(policy, setup));

  std::vector<result> results(policies.size());
  std::vector<std::future<void>> running;
  for (std::size_t at = 0; at < policies.size(); ++at) {
    running.push_back(std::async(at == 0 ? std::launch::deferred : std::launch::async, [&, at] {
      results[at] = {policies[at], sim::simulate(*std::exchange(schedulers[at], nullptr), load)};
      results[at].figures = sim::measure(setup.machines, load, results[at].schedule, rules);
    }));
  }
  for (std::future<void>& next : running) next.get();
  return results;
}

}  // namespace allot::runtime
