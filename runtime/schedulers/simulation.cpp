#include "schedulers/simulation.hpp"

#include <allot/sim/measure.hpp>
#include <allot/sim/simulator.hpp>

namespace allot::runtime {

using simulator = sim::simulator<any_scheduler&, fields>;

moment replay_to(instant time, job_id job, std::string_view policy, const config& setup,
                 const workload& load) {
  const std::unique_ptr<any_scheduler> scheduler = open_scheduler(policy, setup);
  simulator host{*scheduler, load};
  host.run_to(time);
  return {host.so_far(), scheduler->explain(job)};
}

sim::schedule replay(std::string_view policy, const config& setup, const workload& load,
                     std::atomic<double>& part_done) {
  const std::unique_ptr<any_scheduler> scheduler = open_scheduler(policy, setup);
  simulator host{*scheduler, load};
  host.run_to(never, [&](instant now, std::size_t jobs_over) {
    const double of_jobs =
        static_cast<double>(jobs_over) / static_cast<double>(load.jobs.size() + 1);
    const double of_time = to_seconds(now) / to_seconds(load.until.value_or(never));
    part_done.store(std::max(of_jobs, of_time), std::memory_order_relaxed);
  });
  return std::move(host).finish();
}

sim::figures figures_of(const sim::schedule& done, const config& setup, const workload& load,
                        sim::detail::taps taps) {
  const sim::yardstick rules{setup.options.budgets.lines, setup.options.placement.adjacent_nodes};
  return sim::detail::measurer<fields>{setup.machines, load, done, rules, std::move(taps)}.run();
}

}  // namespace allot::runtime
