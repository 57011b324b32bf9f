#pragma once

#include <allot/core/booking.hpp>
#include <allot/core/job.hpp>
#include <allot/parts/demand_curve.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace allot::sim {

/// A job of a workload. Its id is its position there.
template <class Data = no_data>
struct task {
  std::string name{};
  instant submit{};
  /// The length of its work. The scheduler never sees this.
  duration length{};
  job<Data> request{};
};

/// What a service's requests need over time. The scheduler hears of each level only as it comes.
struct traffic {
  std::string service{};
  demand_curve curve{};
  /// Demand above this is not counted.
  std::optional<int> max_gpus{};
  duration warmup{};
  /// The account that it is charged to, if any.
  std::string account{};
};

enum class node_action { drain, fail, restore };

struct node_event {
  instant at{};
  node_id node = 0;
  node_action action = node_action::drain;
};

enum class job_action { amend, hold, lift_hold, extend };

/// A request to change a job. One that the scheduler refuses is recorded, and the replay goes on.
template <class Data = no_data>
struct job_change {
  instant at{};
  /// The job's position in the workload.
  std::size_t job = 0;
  job_action action = job_action::hold;
  /// For `amend`: edits the job's request as it then stands.
  std::function<void(allot::job<Data>&)> edit{};
  /// For `extend`.
  extension longer{};
};

/// How much of a node other work has from some time on.
struct other_work {
  instant at{};
  node_id node = 0;
  double cpus = 0;
  double memory_gib = 0;
};

/// All that happens to a cluster in one simulation.
template <class Data = no_data>
struct workload {
  /// In any order. Jobs of one instant are submitted in this order.
  std::vector<task<Data>> jobs{};
  /// In the order of the scheduler's services.
  std::vector<traffic> services{};
  std::vector<node_event> events{};
  /// From notice to release, with no progress.
  duration checkpoint{};
  /// Without progress at the start of each run but the first.
  duration restart{};
  /// When to stop. By default, when the last job ends.
  std::optional<instant> until{};
  /// All are made at time 0, in this order. The replay throws if one is refused.
  std::vector<booking> bookings{};
  /// In any order. Those of one instant are made in this order, after its submissions.
  std::vector<job_change<Data>> changes{};
  std::vector<other_work> others{};
};

}  // namespace allot::sim
