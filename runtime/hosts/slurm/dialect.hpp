#pragma once

#include <string>
#include <string_view>

namespace allot::runtime::slurm {

/// A release of Slurm as year and month: 2411 for 24.11.5.
inline constexpr int oldest_release = 2205;
inline constexpr int newest_release = 2605;

/// All that differs between the releases of Slurm, apart from notation that is read either way.
struct dialect {
  int release = oldest_release;
  /// As Slurm gives it, such as `24.11.5`.
  std::string version = "22.05";

  /// Before 23.02, `squeue --array-unique` lists an array's records as they are. Since then squeue
  /// merges them and drops their limit, unless `--array` gives each task a row.
  [[nodiscard]] bool lists_array_records() const { return release < 2302; }
  /// `squeue --Format` has `ExcNodes`.
  [[nodiscard]] bool lists_exclusions() const { return release >= 2405; }
  /// `squeue --Format` has `Exclusive`, and an `OverSubscribe` of `NO` no longer means that.
  [[nodiscard]] bool lists_exclusive() const { return release >= 2605; }
  /// `scontrol show job` has `SubmitLine`. Before, only `sacct` has.
  [[nodiscard]] bool shows_submit_line() const { return release >= 2511; }
  /// Jobs can ask for a `--segment`, and one with several cannot have a list of required nodes.
  [[nodiscard]] bool has_segments() const { return release >= 2405; }
  /// A job that counts its GPUs both in all and by the node can start on partly taken nodes.
  [[nodiscard]] bool takes_both_gpu_counts() const { return release >= 2411; }
  /// A change to a job with `--ntasks-per-gpu` takes it to have one GPU a node and cuts its tasks,
  /// unless the change gives their number. Before 25.05 even a release does, which cannot give it,
  /// unless the job has a `TasksPerNode`. From then on, such a job does not start with one.
  [[nodiscard]] bool recounts_tasks() const { return release >= 2302; }
  [[nodiscard]] bool takes_both_task_counts() const { return release < 2505; }

  /// Empty unless this release is newer than any that allot knows.
  [[nodiscard]] std::string warning() const;
};

/// From `squeue --version`. Throws `bad_answer`, also for a release that is too old.
[[nodiscard]] dialect read_dialect(std::string_view text);

}  // namespace allot::runtime::slurm
