#pragma once

#include <map>

#include "daemon/server.hpp"
#include "hosts/node/run_manager.hpp"
#include "hosts/node/submission.hpp"

namespace allot::runtime {

/// The `allot run` that a job belongs to.
struct attachment {
  std::shared_ptr<client> peer{};
  /// The job's stdin, stdout and stderr.
  std::vector<descriptor> streams{};
  bool terminal = false;
  /// Whether a person reads its comments, some of which are dear to make.
  bool chatty = false;
  /// For the end of the run's protection, and for its time limit.
  std::array<subscription, 2> reminders{};

  void comment(const std::string& line) const {
    if (chatty) peer->send(message{}.add("comment", line));
  }
};

/// A job, from its submission until its end is in the store.
struct live_job {
  stored_job row{};
  std::shared_ptr<submission> terms{};
  live_run* run = nullptr;
  std::optional<attachment> attached{};
  /// Why the scheduler does not take it, as after a change of config.
  std::string refusal{};
  waiting_clients watchers{};
};

/// How a job ends now that its run has, or nothing if it is to queue again. That goes by allot's
/// own record of the notice, since a job that saved its work may exit with any code. The job's
/// `elapsed` already counts the run.
[[nodiscard]] std::optional<job_end> fate_of(const stored_job& job, const submission& terms,
                                             const run_report& report);

/// The life of jobs: when each goes to the scheduler, and what the end of a run means for it.
class job_manager final : public run_owner {
 public:
  /// Loads the jobs that have not ended. They reach the scheduler with `queue_all`.
  explicit job_manager(node_state& node);

  /// Offers the scheduler each job that it does not have, and that nothing holds back.
  void queue_all();
  void queue(live_job& job);

  /// Stores and queues new jobs, and gives them their ids. Throws if they cannot be stored.
  void add(new_submission& given, const std::string& token);

  /// Throws if that cannot be stored, unless all of them run: their supervisors then keep it.
  void cancel(const std::vector<live_job*>& jobs, const std::string& why);
  /// Cancels a job now, and stores that when it can.
  void withdraw(live_job& job, const std::string& why);

  /// Null if it has ended, or never was.
  [[nodiscard]] live_job* find(job_id id);
  /// Also for one that has ended.
  [[nodiscard]] std::optional<job_entry> entry(job_id id);
  [[nodiscard]] std::vector<job_entry> entries(bool ended);
  [[nodiscard]] std::map<job_id, live_job>& all() { return jobs_; }

  /// How many have ended in each state since the daemon started.
  [[nodiscard]] const std::map<std::string, int>& ends() const { return ends_; }

  [[nodiscard]] run_plan plan(run_id name, stored_run& row) override;
  [[nodiscard]] std::optional<instant> limit_at(const stored_run& row) const override;
  void began(live_run& run) override;
  [[nodiscard]] std::optional<run_id> adopt(live_run& run, const found_run& found) override;
  [[nodiscard]] outcome ended(const live_run& run, const run_report& report) override;

  /// Called when a job starts to run, or to wait again.
  std::function<void(live_job&)> on_change{};

 private:
  void await_earlier(const std::shared_ptr<submission>& terms);
  void stop(live_job& job) const;
  void end(live_job& job, job_end how);
  void settle_dependents();

  node_state& node_;
  std::map<job_id, live_job> jobs_;
  std::multimap<job_id, std::shared_ptr<submission>> dependents_;
  /// Jobs whose ends their dependents have yet to hear of, and whether each completed.
  std::vector<std::pair<job_id, bool>> fresh_ends_;
  std::map<std::string, int> ends_;
  /// Until `queue_all`, a job that seems to wait may have a run that is yet to be found.
  bool recovered_ = false;
};

}  // namespace allot::runtime
