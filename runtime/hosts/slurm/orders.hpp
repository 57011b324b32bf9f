#pragma once

#include <functional>

#include "hosts/slurm/mark.hpp"
#include "hosts/slurm/submit_options.hpp"
#include "os/process.hpp"

/// The commands that change something in Slurm. None goes through a shell.
namespace allot::runtime::slurm {

/// Commands to run in turn, up to the first that fails. An order may also be dropped unrun: each
/// cycle gives again whatever Slurm's state still calls for.
struct order {
  std::vector<launch> steps{};
  /// Hears of the last step that ran.
  std::function<void(const command_result&, instant now)> done{};
  /// It changes nothing, and its failure is no trouble.
  bool only_asks = false;
};

[[nodiscard]] inline bool succeeded(const command_result& result) {
  return result.exit_code == 0 && !result.timed_out;
}

/// One of Slurm's programs, without the variables by which a user changes what they print or do.
[[nodiscard]] launch slurm_command(std::vector<std::string> arguments);

/// The number of tasks that each change to the job must repeat, or 0.
[[nodiscard]] inline int tasks_to_keep(const job_line& line) {
  return line.may_lose_tasks ? line.processes : 0;
}

/// Puts a pending job on allot's hold, and undoes any release. `keep` stays as a person's own hold.
[[nodiscard]] order hold(const job_line& line, std::string_view reason, bool keep);

/// Puts a `waiting_mark` on records that are held already, and agree in `tasks_to_keep`.
[[nodiscard]] order show_mark(std::span<const job_line* const> lines, const std::string& mark);

/// Where a job is to run, and what to write on it.
struct tie {
  std::vector<std::string> nodes{};
  /// If set, the job is kept off these nodes instead of being given its own.
  std::optional<std::vector<std::string>> others{};
  /// If set, it replaces the job's time limit.
  std::optional<duration> limit{};
  /// Slurm would take a `--prefer` that the nodes do not meet for a constraint.
  bool drops_preference = false;
  std::string mark{};
};

[[nodiscard]] order release(job_id id, const job_line& line, const tie& to, const dialect& speaks);

/// Puts a released job first in Slurm's own queue, which may be stuck behind a job with no GPU.
[[nodiscard]] order boost(job_id id, const job_line& line);

/// Sends the job's own signal as Slurm would. If that would reach nothing, it sends SIGTERM to the
/// job's steps or, if it has none, to its batch script and all below that.
[[nodiscard]] order give_notice(job_id id, const job_line& line, std::string_view cause,
                                bool comes_back, const std::optional<own_signal>& signal);

/// SIGTERM for the batch script and all below it.
[[nodiscard]] order signal_script(job_id id);
/// These print a job's batch script, and its command line. The second is empty where Slurm keeps
/// none.
[[nodiscard]] order ask_for_script(const job_line& line);
[[nodiscard]] order ask_for_submit_line(const job_line& line, const settings& site);

/// Writes a line to the job's terminal or its output.
[[nodiscard]] order notify(const job_line& line, const std::string& message);
[[nodiscard]] order requeue(job_id id);
[[nodiscard]] order cancel(job_id id);

/// In turn, these leave a pending job as if allot had never seen it. The first gives it its own
/// terms and holds. The mark goes last, so that a second try finds whatever a first left half done.
[[nodiscard]] order let_go(const job_line& line);
[[nodiscard]] order unmark(const job_line& line);

/// Whether the job exited on allot's notice, and has yet to be requeued.
[[nodiscard]] bool awaits_requeue(const job_line& line);

}  // namespace allot::runtime::slurm
