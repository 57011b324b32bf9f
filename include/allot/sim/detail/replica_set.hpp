#pragma once

#include <algorithm>
#include <allot/sim/schedule.hpp>
#include <utility>
#include <vector>

namespace allot::sim::detail {

/// One service's replicas in a simulation, and the rows that they leave in the schedule.
class replica_set {
 public:
  struct replica {
    run_id run{};
    block gpus{};
    instant launched{};
    instant warm_at{};
    bool funded = false;
    bool warm = false;
  };

  explicit replica_set(std::size_t service) : service_{service} {}

  void launch(const replica& fresh) { replicas_.push_back(fresh); }

  void stop(run_id run, instant now, schedule& out) {
    const auto gone = std::find_if(replicas_.begin(), replicas_.end(),
                                   [run](const replica& next) { return next.run == run; });
    if (!gone->warm) write_warming(*gone, now, out);
    interrupted_ |= gone->warm;
    replicas_.erase(gone);
  }

  /// Call this once all decisions of an instant are made, if a replica has come, gone or warmed.
  void settle(instant now, schedule& out) {
    next_warm_ = never;
    block serving;
    for (replica& next : replicas_) {
      if (!next.warm && next.warm_at <= now) write_warming(next, now, out);
      next.warm = next.warm_at <= now;
      if (!next.warm) next_warm_ = std::min(next_warm_, next.warm_at);
      if (!next.warm) continue;
      for (const slice& part : next.gpus) serving.add(part);
    }
    // A job of no length may have had the GPUs in between, even if the service has them back.
    if (!std::exchange(interrupted_, false) && serving == serving_) return;
    write_serving(now, out);
    serving_ = serving;
    since_ = now;
    funded_ = !replicas_.empty() && replicas_.front().funded;
  }

  void finish(instant end, schedule& out) const {
    write_serving(end, out);
    for (const replica& next : replicas_) {
      if (!next.warm) write_warming(next, end, out);
    }
  }

  [[nodiscard]] instant next_warm() const { return next_warm_; }

 private:
  void write(const block& gpus, instant start, instant end, ending how, bool funded,
             schedule& out) const {
    if (gpus.empty() || end <= start) return;
    row made = out.begin_row(service_, start, gpus);
    made.funded = funded ? start : never;
    made.end = end;
    made.outcome = how;
    out.service_rows.push_back(made);
  }

  void write_warming(const replica& cold, instant end, schedule& out) const {
    write(cold.gpus, cold.launched, end, ending::warming, cold.funded, out);
  }

  void write_serving(instant end, schedule& out) const {
    write(serving_, since_, end, ending::serving, funded_, out);
  }

  std::size_t service_;
  std::vector<replica> replicas_;
  block serving_;
  instant since_{};
  instant next_warm_ = never;
  bool funded_ = false;
  bool interrupted_ = false;
};

}  // namespace allot::sim::detail
