#pragma once

#include "hosts/node/job_manager.hpp"

namespace allot::runtime {

/// The commands that make, await and read jobs, with who may give them. Each is safe to get twice,
/// since a client asks again when its daemon restarts.
class job_requests {
 public:
  job_requests(node_state& node, job_manager& jobs) : node_{node}, jobs_{jobs} {}

  struct intake {
    std::vector<job_id> ids{};
    /// What they can count on. Empty if the request has been seen before.
    std::string protection{};
    /// Why they could be ended, and how to avoid that. Empty if they could not.
    std::string warning{};
  };

  /// Checks and stores the jobs of a `submit` or a `run`.
  [[nodiscard]] intake take_in(const request& asked);

  void submit(const request& asked);
  void rerun(const request& asked);
  void wait(const request& asked);
  void signal(const request& asked);
  void send_log(const request& asked);

  /// These throw `input_error` if there is no such job.
  [[nodiscard]] job_entry entry(job_id id) const;
  [[nodiscard]] stored_job row_of(job_id id) const;
  [[nodiscard]] uid_t owner_of(job_id id) const;

  /// The caller if it is theirs, with today's groups; else its owner as at the submission.
  [[nodiscard]] identity owner_for(const stored_submission& row, const identity& caller) const;
  /// What an admitted job can count on, to follow "job 7".
  [[nodiscard]] std::string protection_of(const job_record& job, const submission& terms) const;
  /// The scheduler's refusal of these terms, in the words of this machine and its budgets.
  [[nodiscard]] std::string explained(const status& refusal, const submission& terms,
                                      const identity& owner) const;

 private:
  /// Throws unless `owner` may have such jobs. Returns what the scheduler would give them.
  [[nodiscard]] job_record admit(const submission& terms, const identity& owner) const;
  [[nodiscard]] intake taken_before(const request& asked) const;
  [[nodiscard]] new_submission repeat_of(const stored_job& ended, const identity& who,
                                         const std::set<job_id>& repeated) const;
  void check_room(const std::vector<new_submission>& all) const;
  /// Stores and queues all of them or none, and returns the jobs' ids.
  [[nodiscard]] std::vector<job_id> store(const request& asked, std::vector<new_submission>& all);
  void acknowledge(const request& asked, const intake& made) const;
  void finish_wait(client& peer, const std::vector<job_id>& ids, bool as_json) const;

  node_state& node_;
  job_manager& jobs_;
};

}  // namespace allot::runtime
