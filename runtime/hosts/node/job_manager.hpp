#pragma once

#include "hosts/node/array_slots.hpp"
#include "hosts/node/job_events.hpp"
#include "hosts/node/live_job.hpp"

namespace allot::runtime {

/// The life of jobs: when each goes to the scheduler, and what the end of a run means for it.
class job_manager final : public run_owner {
 public:
  explicit job_manager(node_state& node) : node_{node} {}

  /// Loads the jobs that have not ended. They reach the scheduler with `queue_all`.
  void load();

  /// Offers the scheduler each job that it does not have, and that nothing holds back.
  void queue_all();
  void queue(live_job& job);

  /// Queues new jobs, which are in the store.
  void add(const new_submission& given);

  /// Throws if that cannot be stored, unless all of them run: their supervisors then keep it.
  void cancel(const std::vector<live_job*>& jobs, const std::string& why);
  /// Cancels a job now, and stores that when it can.
  void withdraw(live_job& job, const std::string& why);
  /// Both throw, and change nothing, if that cannot be stored. Only waiting jobs can be held.
  void set_hold(const std::vector<live_job*>& jobs, const std::optional<job_hold>& hold);
  void revise(std::vector<job_revision>& changes, instant now);

  /// Null if it has ended, or never was.
  [[nodiscard]] live_job* find(job_id id);
  /// Also for one that has ended.
  [[nodiscard]] std::optional<job_entry> entry(job_id id);
  [[nodiscard]] std::vector<job_entry> entries(bool ended);
  [[nodiscard]] gradual<std::deque<job_entry>> stored_entries();
  [[nodiscard]] std::map<job_id, live_job>& all() { return jobs_; }
  /// Whether it runs, or is about to.
  [[nodiscard]] bool has_gpus(const live_job& job) const;
  /// How many of a user's jobs have not ended.
  [[nodiscard]] std::size_t count_of(uid_t user) { return counts_[user]; }

  [[nodiscard]] job_events& events() { return events_; }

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
  void keep(const stored_job& row, const std::shared_ptr<submission>& terms);
  /// Also takes it from the scheduler, if something now holds it back.
  void requeue(live_job& job);
  void free_slot(const live_job& job);
  void await_earlier(const std::shared_ptr<submission>& terms);
  void stop(live_job& job) const;
  void end(live_job& job, job_end how);
  void settle_dependents();
  static void pass_on_limit(const live_job& job, const live_run& run);
  void watch_notice(live_job& job);
  void note_notice(live_job& job, std::string_view why);
  void announce_notice(const live_job& job, std::string_view why);
  void announce(job_event what, const live_job& job, const std::string& reason);

  node_state& node_;
  job_events events_{node_};
  std::map<job_id, live_job> jobs_;
  std::map<uid_t, std::size_t> counts_;
  array_slots slots_;
  std::multimap<job_id, std::shared_ptr<submission>> dependents_;
  /// Jobs whose ends their dependents have yet to hear of, and whether each completed.
  std::vector<std::pair<job_id, bool>> fresh_ends_;
  std::map<std::string, int> ends_;
  /// Until `queue_all`, a job that seems to wait may have a run that is yet to be found.
  bool recovered_ = false;
};

}  // namespace allot::runtime
