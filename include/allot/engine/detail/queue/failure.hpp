#pragma once

#include <allot/engine/detail/queue/shapes.hpp>
#include <allot/engine/detail/search/search_trace.hpp>

namespace allot::detail {

/// The searches for one job have failed. This says for which others they would fail too.
struct failure {
  failure(const shape& form, const search_trace& left)
      : tried{form},
        trace{left},
        span_above{form.span - left.slack()},
        span_up_to{left.had_block() ? form.span + left.margin() : duration::max()} {}

  /// For a job that asked to borrow GPUs for `loan`, whatever its span.
  failure(const shape& form, const search_trace& left, duration loan) : failure{form, left} {
    if (trace.had_block()) return;
    span_above = duration::min();
    runtime_above = loan - trace.slack();
  }

  /// Whether it speaks for a job of its kind that is denied the same nodes. If it does for two, it
  /// does for all whose terms lie between.
  [[nodiscard]] bool covers(const job_terms& other) const {
    return other.min_runtime > runtime_above && other.span > span_above &&
           other.span <= span_up_to && trace.rules_out(other.per_gpu, tried.per_gpu);
  }

  shape tried;
  search_trace trace;
  duration runtime_above = duration::min();
  duration span_above;
  duration span_up_to;
};

}  // namespace allot::detail
