#pragma once

#include "daemon/command_handler.hpp"
#include "hosts/node/job_store.hpp"

namespace allot::runtime {

/// The output of jobs and replicas, and the pruning of all that has grown old.
///
/// Only the daemon can enter the folder. It hands out open files, and never follows a path that a
/// user could have made.
class log_folder {
 public:
  log_folder(daemon_base& base, job_store& store);

  /// A job has one log for all its runs, and each replica has its own.
  [[nodiscard]] std::string path_of(std::uint64_t job) const;
  [[nodiscard]] std::string path_of(const stored_run& run) const;

  /// Makes the file if need be, as `owner`'s, so that a job can open /dev/stdout again.
  [[nodiscard]] static descriptor open_to_append(const std::string& path, uid_t owner);
  /// Closed if nothing has been written yet.
  [[nodiscard]] static descriptor open_to_read(const std::string& path);

  /// Removes jobs that ended over `keep` ago, with their logs, and sleeps until more are due. Runs
  /// stay while their job does, and for the fair-share window too, since they are what a restart
  /// charges.
  void prune();

  /// Something has ended, so there will be more to prune.
  void expect_more();

 private:
  void prune_at(instant due);

  daemon_base& base_;
  job_store& store_;
  std::string path_;
  instant due_ = never;
  subscription next_prune_;
};

}  // namespace allot::runtime
