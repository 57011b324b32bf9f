#pragma once

// What the manager finds around it. All of this outlives a crash of the manager.

#include <allot/core/decision.hpp>
#include <iostream>
#include <map>

/// The host's own clock counts whole minutes.
using minute = std::chrono::minutes;

/// The host's own record of a job.
struct workflow {
  std::string id{};
  std::string team{};
  int gpus = 1;
  double cpus = 0;
  minute safe_for{60};
};

/// A decision in the host's own terms, so that it can be stored and sent without the scheduler.
struct order {
  std::uint64_t sequence = 0;
  std::string workflow{};
  allot::run_id run{};
  bool stops = false;
  std::string details{};
};

/// Stands for one row of a database, which is written whole or not at all.
struct saved_state {
  std::string snapshot{};
  allot::job_id last_number = 0;
  /// Those that may not have been sent.
  std::vector<order> orders{};
};

/// The machines' agents. They pass over an order that they have had before.
struct agents {
  std::map<std::string, order> tasks{};
  std::uint64_t last_sequence = 0;

  void receive(allot::instant now, const order& next) {
    if (next.sequence <= last_sequence) return;
    last_sequence = next.sequence;
    tasks[next.workflow] = next;
    std::cout << allot::to_string(now) << ": -> #" << next.sequence
              << (next.stops ? " stop " : " start ") << next.workflow << next.details << '\n';
  }
};
