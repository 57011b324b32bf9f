#pragma once

#include <allot/engine/records.hpp>
#include <span>
#include <stdexcept>

namespace allot::detail {

/// One proposal of a transaction, with what it takes to undo it.
struct step {
  enum class kind : std::uint8_t { start, fund, notice, claim, unclaim, widen };

  kind what = kind::start;
  job_handle job = job_handle::none;
  run_handle run = run_handle::none;
  claim_handle claim = claim_handle::none;
  /// The run's state before the step.
  run_state was = run_state::safe;
  bool broken = false;
  interruption reason{};
  std::optional<booking_id> for_booking{};
  /// What a claim was widened by.
  slice added{};
};

/// The steps of the one open transaction.
class journal {
 public:
  void open() {
    if (std::exchange(open_, true)) throw std::logic_error{"allot: a transaction is already open"};
  }

  void add(const step& done) { steps_.push_back(done); }
  [[nodiscard]] std::span<const step> steps() const { return steps_; }

  void close() {
    steps_.clear();
    open_ = false;
  }

 private:
  buffer<step> steps_;
  bool open_ = false;
};

}  // namespace allot::detail
