#pragma once

#include <allot/policy.hpp>

namespace allot {

/// Places unfunded jobs last, on what no funded job could use. With `idle`, a resumable job may
/// borrow such GPUs too: it starts unfunded, keeps its turn, and is funded in place when that
/// comes.
struct lend {
  using roles = allot::roles<role::lender>;
  static constexpr bool reads_only_shapes = true;

  bool idle = true;
  /// GPUs that a claim needs sooner than this are not worth a restart.
  duration shortest = std::chrono::minutes{10};

  [[nodiscard]] std::optional<duration> loan(const auto& /*view*/, const job_record& job) const {
    if (!idle || !job.is_funded() || !job.resumable) return std::nullopt;
    return std::min(job.min_runtime, shortest);
  }
};

namespace detail {
template <>
struct shortcuts<lend> {
  static constexpr bool reads_terms_as_span = true;
};
}  // namespace detail

}  // namespace allot
