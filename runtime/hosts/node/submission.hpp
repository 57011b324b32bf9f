#pragma once

#include <allot/engine/records.hpp>
#include <allot/runtime/fields.hpp>
#include <csignal>
#include <set>

#include "daemon/server.hpp"
#include "hosts/node/job_store.hpp"

namespace allot::runtime {

/// A stored submission, with its terms read.
struct submission {
  /// Throws `input_error`.
  explicit submission(stored_submission stored);

  stored_submission row;
  /// What each of its jobs asks of the scheduler, but for the id.
  job<fields> request;
  std::string name;
  /// When the daemon ends it. The request has this too, unless it gives a minimum runtime.
  std::optional<duration> time_limit;
  int notice_signal = SIGTERM;
  /// It came from `run`, whose streams its job needs.
  bool attached = false;
  /// The jobs that must complete first, and have not yet.
  std::set<job_id> after;
  std::vector<job_id> jobs;
};

/// A `submit` or a `run`, checked, and split into what is stored where.
struct new_submission {
  /// Who it is for comes from the socket, whatever the request says. Throws `input_error`.
  explicit new_submission(const request& asked);

  submission terms;
  message order;
  std::vector<stored_job> jobs;
};

}  // namespace allot::runtime
