#pragma once

#include <allot/core/block.hpp>
#include <allot/core/error.hpp>
#include <allot/core/footprint.hpp>
#include <allot/core/reason.hpp>
#include <allot/core/time.hpp>
#include <allot/engine/records.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace allot::sim {

enum class ending : std::uint8_t { completed, preempted, lost, running, serving, warming };

[[nodiscard]] constexpr std::string_view to_string(ending how) {
  switch (how) {
    case ending::completed: return "completed";
    case ending::preempted: return "preempted";
    case ending::lost: return "lost";
    case ending::running: return "running";
    case ending::serving: return "serving";
    case ending::warming: return "warming";
  }
  return "";
}

/// One run of a job, or one stretch of a service on one set of GPUs.
struct row {
  /// The position of the job, or of the service, in the workload.
  std::size_t owner = 0;
  instant start{};
  /// When charge and protection began, and when notice came; `never` if they did not.
  instant funded = never;
  instant notice = never;
  instant end = never;
  ending outcome = ending::running;
  /// The cause of the notice.
  cause why = cause::none;
  /// Where its GPUs are in `schedule::slices`.
  std::size_t first_slice = 0;
  std::size_t slices = 0;
};

/// What the scheduler made of a job at submission.
struct terms {
  footprint size{};
  duration min_runtime{};
  bool submitted = false;
  bool rejected = false;
  /// `none` too where the scheduler never interrupts the job.
  allot::limit_effect limit_effect = allot::limit_effect::none;
};

struct rejection {
  std::size_t job = 0;
  status reason{};
};

/// The terms of a job from the time of a change that was granted.
struct revision {
  std::size_t job = 0;
  instant at{};
  std::string account{};
  footprint size{};
  duration min_runtime{};
  double priority = 1;
  bool resumable = true;
  bool held = false;
};

struct refused_change {
  /// Its position in the workload's `changes`.
  std::size_t change = 0;
  status reason{};
};

/// The outcome of a simulation.
struct schedule {
  /// Each in order of start.
  std::vector<row> runs{};
  std::vector<row> service_rows{};
  std::vector<slice> slices{};
  /// One for each job of the workload.
  std::vector<terms> jobs{};
  std::vector<rejection> rejections{};
  instant end{};
  /// Each in order of time.
  std::vector<revision> revisions{};
  std::vector<refused_change> refused_changes{};

  [[nodiscard]] block gpus(const row& of) const {
    block found;
    for (const slice& part : std::span{slices}.subspan(of.first_slice, of.slices)) found.add(part);
    return found;
  }

  /// A row with these GPUs, to be completed and added.
  [[nodiscard]] row begin_row(std::size_t owner, instant start, const block& held) {
    const std::size_t first = slices.size();
    slices.insert(slices.end(), held.begin(), held.end());
    return {.owner = owner, .start = start, .first_slice = first, .slices = slices.size() - first};
  }
};

}  // namespace allot::sim
