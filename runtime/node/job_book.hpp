#pragma once

#include <map>

#include "node/attachment.hpp"
#include "node/run_keeper.hpp"
#include "node/submission.hpp"

namespace allot::runtime {

/// A job, from its submission until its end is in the store.
struct live_job {
  /// A client that waits for the job's end, and what to do then.
  struct watcher {
    std::shared_ptr<client> peer{};
    std::function<void()> act{};
  };

  stored_job row{};
  std::shared_ptr<submission> terms{};
  live_run* run = nullptr;
  std::optional<attachment> attached{};
  /// Why the scheduler does not take it, as after a change of config.
  std::string refusal{};
  std::vector<watcher> watchers{};

  void when_ended(std::shared_ptr<client> peer, std::function<void()> act) {
    std::erase_if(watchers, [](const watcher& next) { return !next.peer->connected(); });
    watchers.push_back({std::move(peer), std::move(act)});
  }
};

/// The life of jobs: when each goes to the scheduler, and what the end of a run means for it.
class job_book final : public run_owner {
 public:
  /// Loads the jobs that have not ended. They reach the scheduler with `queue_all`.
  explicit job_book(node_parts& parts);

  /// Offers the scheduler each job that it does not have, and that nothing holds back.
  void queue_all();
  void queue(live_job& job);

  /// Stores and queues new jobs, and gives them their ids. Throws if they cannot be stored.
  void add(job_application& given, const std::string& token);

  /// Throws if that cannot be stored, unless all of them run: their supervisors then keep it.
  void cancel(const std::vector<live_job*>& jobs, const std::string& why);
  /// Cancels a job now, and stores that when it can.
  void withdraw(live_job& job, const std::string& why);

  /// Null if it has ended, or never was.
  [[nodiscard]] live_job* find(job_id id);
  /// Also for one that has ended.
  [[nodiscard]] std::optional<job_entry> entry(job_id id);
  [[nodiscard]] std::vector<job_entry> entries(bool ended);
  [[nodiscard]] const std::map<job_id, live_job>& all() const { return jobs_; }

  /// How many have ended in each state since the daemon started.
  [[nodiscard]] const std::map<std::string, int>& ends() const { return ends_; }

  [[nodiscard]] run_plan plan(run_id name, stored_run& row) override;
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

  node_parts& parts_;
  std::map<job_id, live_job> jobs_;
  std::multimap<job_id, std::shared_ptr<submission>> dependents_;
  /// Jobs whose ends their dependents have yet to hear of, and whether each completed.
  std::vector<std::pair<job_id, bool>> fresh_ends_;
  std::map<std::string, int> ends_;
  /// Until `queue_all`, a job that seems to wait may have a run that is yet to be found.
  bool recovered_ = false;
};

}  // namespace allot::runtime
