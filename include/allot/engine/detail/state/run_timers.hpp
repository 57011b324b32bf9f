#pragma once

#include <allot/engine/detail/state/allocations.hpp>

namespace allot::detail {

/// A moment in a run's life. It is stale once the handle has passed to a run of another sequence.
struct timer {
  instant at{};
  std::uint64_t sequence = 0;
  run_handle run = run_handle::none;

  [[nodiscard]] bool operator>(const timer& other) const {
    return at != other.at ? at > other.at : sequence > other.sequence;
  }
};

/// When each run's protection ends, or it becomes late after its notice.
class run_timers {
 public:
  void set(const run_record& run);

  /// Drops the first timers while their runs have moved on, so that `next` is true.
  void drop_stale(const allocations& held);

  [[nodiscard]] instant next() const { return heap_.empty() ? never : heap_[0].at; }

  run_handle pop();

 private:
  [[nodiscard]] static instant due(const run_record& run) {
    if (run.state == run_state::leaving) return run.deadline + run.leeway + duration{1};
    return run.state == run_state::safe ? run.safe_until : never;
  }

  buffer<timer> heap_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void run_timers::set(const run_record& run) {
  if (due(run) >= never) return;
  heap_.push_back({due(run), run.sequence, run.handle});
  std::push_heap(heap_.begin(), heap_.end(), std::greater{});
}

ALLOT_COMMON void run_timers::drop_stale(const allocations& held) {
  while (!heap_.empty()) {
    const run_record& run = held[heap_[0].run];
    if (run.sequence == heap_[0].sequence && due(run) == heap_[0].at) return;
    pop();
  }
}

ALLOT_COMMON run_handle run_timers::pop() {
  const run_handle run = heap_[0].run;
  std::pop_heap(heap_.begin(), heap_.end(), std::greater{});
  heap_.pop_back();
  return run;
}
#endif

}  // namespace allot::detail
