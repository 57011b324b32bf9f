#pragma once

#include "os/database.hpp"
#include "os/event_loop.hpp"
#include "protocol/message.hpp"

namespace allot::runtime {

/// One `submit` or `run`: what the jobs of an array share.
struct stored_submission {
  std::int64_t id = 0;
  uid_t uid = 0;
  std::string user{};
  instant at{};
  /// Its name and what it asks of the scheduler.
  message terms{};
  /// The one that has its order, and names its array: itself, unless `update` has made it.
  std::int64_t origin = 0;
};

struct job_hold {
  std::string by{};
  instant at{};
};

struct job_end {
  /// `completed`, `failed`, `cancelled`, `timed_out`, `preempted` or `lost`.
  std::string state{};
  /// What `wait` exits with: 0 only if it completed.
  int exit_code = 1;
  std::string note{};
  instant at = wall_time();
};

struct stored_job {
  std::uint64_t id = 0;
  std::int64_t submission = 0;
  std::optional<int> array_index{};
  /// Its `job_past`.
  instant since{};
  std::uint32_t attempts = 0;
  duration worked{};
  /// All that its runs have taken of its time limit. Unlike `worked`, it counts those that were
  /// lost.
  duration elapsed{};
  std::optional<instant> last_started{};
  /// Why it was cancelled, if it was.
  std::string cancelled{};
  std::optional<job_end> end{};
  std::optional<job_hold> hold{};
  /// The one that its last run was under.
  std::string account{};
};

/// For how long a run has held its GPUs.
struct held_time {
  duration all{};
  duration funded{};
};

/// The highest ids of a job and of a run.
struct last_ids {
  std::int64_t job = 0;
  std::int64_t run = 0;
};

/// Rows of a table that follow each other, and are few enough to read between two events.
struct row_slice {
  std::int64_t after = 0;
  std::int64_t last = 0;
};

/// A run of a job, or a replica.
struct stored_run {
  std::int64_t id = 0;
  /// 0 for a replica.
  std::uint64_t job = 0;
  std::string service{};
  std::uint32_t attempt = 0;
  std::string account{};
  int width = 0;
  /// Their identities, with commas between.
  std::string gpus{};
  instant started{};
  std::optional<instant> funded{};
  /// A replica's port, and the one that is offered to torchrun.
  int port = 0;
  int master_port = 0;
  /// The boot of the machine that it was started in.
  std::string boot{};
  /// Its job's time limit, if that protected it, which may cost extra.
  std::optional<duration> protecting_limit{};
  std::optional<instant> noticed{};
  /// These tell how it ended. `launched` is false if its program never began.
  std::optional<instant> ended{};
  bool launched = true;
  std::optional<int> exit_code{};
  std::string note{};

  /// One that has not ended counts up to `until`.
  [[nodiscard]] held_time held_within(instant from, instant until) const;
};

/// The node's tables, and the rules for when they are written.
///
/// What nothing else could tell a later daemon is written at once, and throws on failure: a new
/// job, a start, a cancellation. What follows from those and from supervisors' reports is written
/// `later`, and kept in memory for as long as the disk is full.
class job_store {
 public:
  /// `ids_file` is where it notes the ids that are on the disk.
  job_store(database& tables, event_loop& loop, std::string ids_file);

  [[nodiscard]] database& tables() { return tables_; }

  /// `then` runs when `write` has been committed.
  void later(std::function<void()> write, std::function<void()> then = {});
  /// Commits all of those together, or throws.
  void catch_up();

  /// Calls `then` when all commits so far are on the disk, or with the reason why they are not.
  /// Those that ask in one turn of the loop share one wait.
  void when_durable(std::function<void(const std::string& trouble)> then);

  /// Each `add` sets the id, but for a job or a run that has one. `order` is what a launch needs.
  void add(stored_submission& made, const std::string& token, const message& order);
  /// A copy of a submission that is there, with other terms.
  void add_revision(stored_submission& made);
  void add(stored_job& job);
  void save(const stored_job& job);

  [[nodiscard]] stored_submission submission(std::int64_t id);
  [[nodiscard]] message order_of(std::int64_t submission);
  [[nodiscard]] std::optional<stored_job> job(std::uint64_t id);
  [[nodiscard]] std::vector<stored_job> open_jobs();
  [[nodiscard]] std::vector<stored_job> jobs_in(row_slice rows);
  /// Those that a request has made. Root's `rerun` makes other users' jobs.
  [[nodiscard]] std::vector<stored_job> jobs_of(uid_t uid, const std::string& token);

  void add(stored_run& run);
  void save(const stored_run& run, std::optional<instant> ended);
  [[nodiscard]] std::vector<stored_run> open_runs();
  /// These leave out replicas, and runs that were never launched.
  [[nodiscard]] std::vector<stored_run> runs_of(std::uint64_t job);
  [[nodiscard]] std::vector<stored_run> unfunded_runs(row_slice rows, instant since);
  [[nodiscard]] std::vector<stored_job> jobs_that_ran(row_slice rows, instant from, instant until);
  [[nodiscard]] std::vector<stored_run> replicas_that_ran(row_slice rows, instant from,
                                                          instant until);
  /// Visits each funded run that has ended since then, with its end.
  void each_charge(instant since, const std::function<void(const stored_run&, instant)>& visit);
  /// The newest run of a service, or of its replica with that number.
  [[nodiscard]] std::optional<stored_run> replica(const std::string& service,
                                                  std::optional<std::int64_t> number);

  /// These move a slice on to the next rows of their table, or return false if there are none.
  [[nodiscard]] bool next_jobs(row_slice& rows) { return move_on("jobs", rows); }
  [[nodiscard]] bool next_runs(row_slice& rows) { return move_on("runs", rows); }

  /// The second is above the first only if the database has lost what it once had on the disk.
  [[nodiscard]] last_ids ids_in_tables();
  [[nodiscard]] last_ids ids_given_out() const;
  /// Keeps all up to these from being given out.
  void skip_ids(last_ids used);

 private:
  [[nodiscard]] bool move_on(std::string_view table, row_slice& rows);
  void flush();
  void note_ids();

  database& tables_;
  event_loop& loop_;
  std::string ids_path_;
  descriptor ids_file_;
  std::vector<std::pair<std::function<void()>, std::function<void()>>> unwritten_;
  std::vector<std::function<void(const std::string&)>> awaiting_disk_;
  subscription next_flush_;
};

}  // namespace allot::runtime
