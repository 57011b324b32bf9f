#pragma once

#include <allot/core/ids.hpp>
#include <allot/core/reason.hpp>
#include <allot/core/time.hpp>
#include <optional>
#include <string>
#include <vector>

namespace allot {

/// Where one account on a job's path stands among its siblings.
struct standing {
  std::string account{};
  /// Of the whole cluster, from 0 to 1.
  double share = 0;
  double used_gpu_hours = 0;
  double promised_gpu_hours = 0;
  /// 1 goes first.
  int rank = 0;
  int siblings = 0;
};

/// A run or a claim between a job and its GPUs.
struct obstacle {
  job_id job = 0;
  std::string account{};
  int gpus = 0;
  /// True if the job is not running there, but the GPUs are held for it.
  bool claim = false;
  /// When its protection ends, or `never` if it cannot be interrupted. For a claim, when it begins.
  instant until{};
};

/// The last notice that a job was given.
struct interruption {
  cause why = cause::none;
  instant at{};
  /// The job or service that needed the GPUs.
  std::optional<job_id> for_job{};
};

enum class job_state { waiting, running, borrowing, leaving };

[[nodiscard]] constexpr std::string_view to_string(job_state state) {
  switch (state) {
    case job_state::waiting: return "waiting";
    case job_state::running: return "running";
    case job_state::borrowing: return "borrowing";
    case job_state::leaving: return "leaving";
  }
  return "";
}

/// Why a job is where it is.
struct explanation {
  job_state state = job_state::waiting;
  cause why = cause::none;
  /// The cause and its numbers, in a sentence.
  std::string summary{};
  int gpus = 0;
  int free_gpus = 0;
  /// How many more GPUs must come free at least; with a claim, how many of its own.
  int shortfall = 0;
  /// Waiting jobs that go before this one, as ranks stand.
  int jobs_ahead = 0;
  /// From the top of the tree down to the job's account. Empty without fair share.
  std::vector<standing> standings{};
  std::vector<obstacle> in_the_way{};
  std::optional<refusal> refused{};
  std::optional<interruption> interrupted{};
  std::optional<instant> protected_until{};
  /// From a forward run with no new arrivals.
  std::optional<instant> expected_start{};
  /// Guaranteed, short of a failure, a drain, a service beyond its forecast or a late host.
  /// Empty where a gate or a filter might yet refuse the job.
  std::optional<instant> latest_start{};
  /// Filters, CPUs and memory would leave it no block even if the cluster were empty.
  bool fits_nowhere = false;
  /// The booking that is in its way, or that its reservation lies behind.
  std::optional<booking_id> booking{};
};

/// One line of the queue.
struct waiting_job {
  job_id job = 0;
  cause why = cause::none;
  /// From a forward run with no new arrivals, if that was asked for and the job starts in it.
  std::optional<instant> expected_start{};
};

}  // namespace allot
