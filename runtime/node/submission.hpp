#pragma once

#include <allot/engine/records.hpp>
#include <allot/runtime/fields.hpp>
#include <set>

#include "control/server.hpp"
#include "node/job_store.hpp"

namespace allot::runtime {

/// A stored submission, with its terms read.
struct submission {
  /// Throws `input_error`.
  explicit submission(stored_submission stored);

  stored_submission row;
  /// What each of its jobs asks of the scheduler, but for the id.
  job<fields> request;
  std::string name;
  std::optional<duration> time_limit;
  /// It came from `run`, whose streams its job needs.
  bool attached = false;
  /// The jobs that must complete first, and have not yet.
  std::set<job_id> after;
  std::vector<job_id> jobs;
};

/// A `submit` or a `run`, checked, and split into what is stored where.
struct job_application {
  /// Who it is for comes from the socket, whatever the request says. Throws `input_error`.
  explicit job_application(const request& asked);

  submission terms;
  message order;
  std::vector<stored_job> jobs;
};

/// What an admitted job can count on, to follow "job 7".
[[nodiscard]] std::string protection_text(const job_record& job, bool may_borrow);

}  // namespace allot::runtime
