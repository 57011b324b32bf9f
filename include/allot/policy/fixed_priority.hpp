#pragma once

#include <allot/policy.hpp>

namespace allot {

/// The highest priority goes first, whatever its account. It may displace an unprotected run of
/// lower priority, or of equal priority if only the newcomer is funded.
struct fixed_priority {
  using roles = allot::roles<role::ordering, role::displacement>;
  static constexpr bool reads_only_shapes = true;

  [[nodiscard]] static sort_key key(const auto& /*view*/, const job_record& job) {
    return {-job.priority, job.is_funded() ? 0.0 : 1.0};
  }

  [[nodiscard]] static cause displaces(const auto& view, const job_record& job,
                                       const run_record& run) {
    const job_record& holder = view[run.job];
    if (job.priority > holder.priority) return cause::priority;
    const bool outranks = job.priority == holder.priority && job.is_funded() && !run.is_funded();
    return outranks ? cause::unfunded : cause::none;
  }
};

namespace detail {
template <>
struct shortcuts<fixed_priority> {
  static constexpr bool reads_terms_as_span = true;
};
}  // namespace detail

}  // namespace allot
