#pragma once

#include <allot/core/ids.hpp>
#include <allot/core/time.hpp>
#include <allot/detail/text.hpp>
#include <array>
#include <string>

namespace allot::testing::detail {

enum class promise : std::uint8_t {
  cap,
  time_limit,
  last_resort,
  own_work,
  fresh_run,
  fewest_victims,
  hand_over,
  late_hand_over,
  gated_hand_over,
  gated_reservation,
  latest_start,
  progress,
  progress_under_cap,
  progress_when_late,
  progress_with_restarts,
  share_by_label,
  share_by_limit,
  resources,
  hold,
  booking_clear,
  booking_owner,
};

/// In the order of `promise`.
inline constexpr std::array<std::string_view, 21> promise_texts{
    "no account goes over its cap",
    "a job that cannot checkpoint runs to its time limit",
    "a job is ended only as the last resort",
    "no job is ended for another of its account and user",
    "no run gets notice in the instant that it starts",
    "no victim can be done without",
    "a job starts once its victims have left",
    "a job starts once its victims have left, though the host is a little late",
    "a job starts once its victims have left, though a gate limits its user",
    "a job that a gate keeps refusing holds no reservation",
    "a job starts by the latest start that it was told",
    "every job ends",
    "a large job is not starved under a cap",
    "a wide job is not starved by a late host",
    "a job ends though a restart outlasts its minimum runtime",
    "nobody gains share by labelling long jobs short",
    "nobody gains share by declaring jobs not resumable, with a limit",
    "no node is over its CPUs or its memory",
    "a held job neither starts nor reserves",
    "booked nodes are clear in time",
    "only a booking's account starts on its nodes"};

/// How often each promise was put to the test, and how it was first broken.
class findings {
 public:
  struct finding {
    std::int64_t applied = 0;
    std::int64_t failed = 0;
    std::string first_failure{};
  };

  /// Names the workload that the checks which follow are about.
  void begin(std::string workload) { workload_ = std::move(workload); }

  void check(promise which, bool holds, instant now, std::string_view who) {
    finding& found = all_.at(static_cast<std::size_t>(which));
    ++found.applied;
    if (holds || found.failed++ > 0) return;
    found.first_failure = allot::detail::join({workload_, ", at ", to_string(now), ": ", who,
                                               " breaks the promise that ",
                                               promise_texts.at(static_cast<std::size_t>(which))});
    if (first_failure_.empty()) first_failure_ = found.first_failure;
  }

  void check(promise which, bool holds, instant now, job_id job) {
    check(which, holds, now, holds ? "" : "the case of job " + std::to_string(job));
  }

  /// Notes that a workload could not be played to its end.
  void fail(std::string_view why) {
    if (first_failure_.empty()) first_failure_ = allot::detail::join({workload_, ": ", why});
  }

  [[nodiscard]] const finding& operator[](promise which) const {
    return all_.at(static_cast<std::size_t>(which));
  }

  /// Of any promise; empty if all were kept.
  [[nodiscard]] const std::string& first_failure() const { return first_failure_; }

 private:
  std::array<finding, promise_texts.size()> all_{};
  std::string workload_;
  std::string first_failure_;
};

}  // namespace allot::testing::detail
