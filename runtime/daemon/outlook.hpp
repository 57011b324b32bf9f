#pragma once

#include <allot/runtime/detail/any_scheduler.hpp>

namespace allot::runtime {

/// How far to run a scheduler forward for expected starts.
enum class foresight {
  none,
  brief,  ///< until people would notice the wait, if the queue is long
  full,
};

/// One forward run, and where it was cut short.
class outlook {
 public:
  outlook(const any_scheduler& scheduler, foresight wanted);

  [[nodiscard]] std::optional<explanation> explain(job_id id);
  [[nodiscard]] std::vector<waiting_job> waiting();

  /// A job that has no expected start is not expected before this. Empty if the run was whole.
  [[nodiscard]] std::optional<instant> not_before() const { return not_before_; }

 private:
  [[nodiscard]] std::function<bool(instant)> within(std::chrono::microseconds allowed);

  const any_scheduler& scheduler_;
  foresight wanted_;
  int jobs_ = 0;
  std::optional<instant> not_before_;
};

}  // namespace allot::runtime
