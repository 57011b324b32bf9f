#include "schedulers/simulation.hpp"

#include <allot/sim/measure.hpp>
#include <allot/sim/simulator.hpp>

namespace allot::runtime {
namespace {

/// Passes on what the simulator says, and judges from it how far the replay is.
class watched_scheduler {
 public:
  watched_scheduler(any_scheduler& inner, const workload& load, std::atomic<double>& part_done)
      : inner_{inner}, load_{load}, part_done_{part_done} {}

  status submit(instant now, const job<fields>& request) { return inner_.submit(now, request); }
  status released(instant now, run_id run, outcome result) {
    if (result == outcome::completed) ++completed_;
    return inner_.released(now, run, result);
  }
  status drain(instant now, node_id node, gpu_mask gpus) { return inner_.drain(now, node, gpus); }
  status fail(instant now, node_id node, gpu_mask gpus) { return inner_.fail(now, node, gpus); }
  status restore(instant now, node_id node, gpu_mask gpus) {
    return inner_.restore(now, node, gpus);
  }
  status demand(instant now, std::string_view service, int gpus) {
    return inner_.demand(now, service, gpus);
  }
  [[nodiscard]] instant next_wakeup() const { return inner_.next_wakeup(); }
  [[nodiscard]] facts view() const { return inner_.view(); }

  [[nodiscard]] std::span<const decision> decide(instant now) {
    const double of_jobs = completed_ / static_cast<double>(load_.jobs.size() + 1);
    const double of_time = to_seconds(now) / to_seconds(load_.until.value_or(never));
    part_done_.store(std::max(of_jobs, of_time), std::memory_order_relaxed);
    return inner_.decide(now);
  }

 private:
  any_scheduler& inner_;
  const workload& load_;
  std::atomic<double>& part_done_;
  int completed_ = 0;
};

using watched_simulator = sim::simulator<watched_scheduler, fields>;

}  // namespace

moment replay_to(instant time, job_id job, std::string_view policy, const config& setup,
                 const workload& load) {
  const std::unique_ptr<any_scheduler> scheduler = open_scheduler(policy, setup);
  std::atomic<double> unwatched;
  watched_simulator host{{*scheduler, load, unwatched}, load};
  host.run_to(time);
  return {host.so_far(), scheduler->explain(job)};
}

sim::schedule replay(std::string_view policy, const config& setup, const workload& load,
                     std::atomic<double>& part_done) {
  const std::unique_ptr<any_scheduler> scheduler = open_scheduler(policy, setup);
  return watched_simulator{{*scheduler, load, part_done}, load}.finish();
}

sim::figures figures_of(const sim::schedule& done, const config& setup, const workload& load,
                        sim::detail::taps taps) {
  const sim::yardstick rules{setup.options.budgets.lines, setup.options.placement.adjacent_nodes};
  return sim::detail::measurer<fields>{setup.machines, load, done, rules, std::move(taps)}.run();
}

}  // namespace allot::runtime
