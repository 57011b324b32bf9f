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

  /// What one of its jobs asks of the scheduler.
  [[nodiscard]] job<fields> request_for(job_id id) const;
  /// The file that `--output` names for one of its jobs. Empty if there is none.
  [[nodiscard]] std::string output_for(const stored_job& job) const;

  stored_submission row;
  job<fields> request;
  std::string name;
  /// When the daemon ends it. The request has this too, unless it gives a minimum runtime.
  std::optional<duration> time_limit;
  int notice_signal = SIGTERM;
  /// It came from `run`, whose streams its job needs.
  bool attached = false;
  /// How many of an array's jobs may run at a time.
  std::optional<std::size_t> at_once;
  /// A script for `sh`. Empty if there is none.
  std::string on_event;
  /// The jobs that have yet to end first, and those of them that must complete.
  std::set<job_id> after;
  std::set<job_id> must_complete;
  std::set<job_id> jobs;
};

/// Reads a submission once for the jobs of it that follow each other.
class submission_reader {
 public:
  explicit submission_reader(job_store& store) : store_{store} {}

  /// Good until the next call.
  [[nodiscard]] const submission& of(const stored_job& job) {
    if (last_ && last_->row.id == job.submission) return *last_;
    return last_.emplace(store_.submission(job.submission));
  }

 private:
  job_store& store_;
  std::optional<submission> last_;
};

/// The terms among a request's values. Throws `input_error` for one that is too long.
[[nodiscard]] message terms_in(const message& body);

/// A `submit`, a `run` or a part of a `rerun`, split into what is stored where.
struct new_submission {
  submission terms;
  message order;
  std::vector<stored_job> jobs;
};

/// Who it is for comes from the socket, whatever the request says. It spends `account` unless it
/// names another. Throws `input_error`.
[[nodiscard]] new_submission submission_in(const request& asked, const std::string& account);

/// Gives all their ids, within a transaction. Jobs and submissions that are run again come with
/// their old ones: those that followed each other, or shared an array, then do so again.
void store_submissions(job_store& store, std::vector<new_submission>& all,
                       const std::string& token);

}  // namespace allot::runtime
