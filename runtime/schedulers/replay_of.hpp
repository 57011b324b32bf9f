#pragma once

#include <allot/sim/simulator.hpp>

#include "schedulers/replay.hpp"

namespace allot::runtime {

template <class Scheduler>
class replay_of final : public replay {
 public:
  replay_of(Scheduler scheduler, const sim::workload<>& load) : host_{std::move(scheduler), load} {}

  void run_to(instant time) override { host_.run_to(time); }
  [[nodiscard]] std::optional<explanation> explain(job_id job) const override {
    return host_.scheduler().explain(job);
  }
  [[nodiscard]] const sim::schedule& so_far() const override { return host_.so_far(); }
  [[nodiscard]] sim::schedule finish() override { return std::move(host_).finish(); }

 private:
  sim::simulator<Scheduler, no_data> host_;
};

template <class Scheduler>
[[nodiscard]] std::unique_ptr<replay> make_replay(Scheduler scheduler,
                                                  const sim::workload<>& load) {
  return std::make_unique<replay_of<Scheduler>>(std::move(scheduler), load);
}

std::unique_ptr<replay> replay_fair_share(const config& setup, const sim::workload<>& load);
std::unique_ptr<replay> replay_horizon(const config& setup, const sim::workload<>& load);
std::unique_ptr<replay> replay_fifo(const config& setup, const sim::workload<>& load);
std::unique_ptr<replay> replay_backfill(const config& setup, const sim::workload<>& load);
std::unique_ptr<replay> replay_priority(const config& setup, const sim::workload<>& load);

}  // namespace allot::runtime
