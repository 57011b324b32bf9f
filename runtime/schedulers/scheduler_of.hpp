#pragma once

#include "schedulers/catalog.hpp"

namespace allot::runtime {

template <class Scheduler>
class scheduler_of final : public any_scheduler {
 public:
  explicit scheduler_of(Scheduler inner) : inner_{std::move(inner)} {}

  status submit(instant now, const job<fields>& request) override {
    return inner_.submit(now, request);
  }
  status cancel(instant now, job_id id) override { return inner_.cancel(now, id); }
  status released(instant now, run_id run, outcome result) override {
    return inner_.released(now, run, result);
  }
  status set_idle(instant now, run_id run, bool idle) override {
    return inner_.set_idle(now, run, idle);
  }
  status drain(instant now, node_id node, gpu_mask gpus) override {
    return inner_.drain(now, node, gpus);
  }
  status fail(instant now, node_id node, gpu_mask gpus) override {
    return inner_.fail(now, node, gpus);
  }
  status restore(instant now, node_id node, gpu_mask gpus) override {
    return inner_.restore(now, node, gpus);
  }
  status demand(instant now, std::string_view service, int gpus) override {
    return inner_.demand(now, service, gpus);
  }
  status adopt(instant, const job<fields>&, const job_past&) override {
    throw std::logic_error{"not built yet"};
  }
  status adopt_replica(instant, run_id, const found_run&) override {
    throw std::logic_error{"not built yet"};
  }
  status relocate(instant, std::span<const placement>) override {
    throw std::logic_error{"not built yet"};
  }
  status seed_usage(instant, const past_use&) override { throw std::logic_error{"not built yet"}; }
  status add_node(instant, const node&) override { throw std::logic_error{"not built yet"}; }
  status remove_node(instant, node_id) override { throw std::logic_error{"not built yet"}; }
  status reconsider(instant) override { throw std::logic_error{"not built yet"}; }
  void reconfigure(instant, const config&) override { throw std::logic_error{"not built yet"}; }
  std::vector<waiting_job> waiting(bool) const override { throw std::logic_error{"not built yet"}; }
  std::vector<account_usage> usage() const override { throw std::logic_error{"not built yet"}; }
  [[nodiscard]] std::span<const decision> decide(instant now) override {
    return inner_.decide(now);
  }
  [[nodiscard]] instant next_wakeup() const override { return inner_.next_wakeup(); }
  [[nodiscard]] std::optional<explanation> explain(job_id id) const override {
    return inner_.explain(id);
  }
  [[nodiscard]] facts view() const override { return inner_.view(); }
  [[nodiscard]] std::unique_ptr<any_scheduler> copy() const override {
    return std::make_unique<scheduler_of>(inner_);
  }

 private:
  Scheduler inner_;
};

template <class Scheduler>
[[nodiscard]] std::unique_ptr<any_scheduler> erased(Scheduler inner) {
  return std::make_unique<scheduler_of<Scheduler>>(std::move(inner));
}

}  // namespace allot::runtime
