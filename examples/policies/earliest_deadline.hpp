#pragma once

#include <allot/policy.hpp>

/// The host's own fields of a job.
struct order {
  allot::instant deadline = allot::never;

  void persist(auto& archive) { archive(deadline); }
};

/// Listed before other orderings, it puts the job that is due soonest first in its account.
struct earliest_deadline {
  using roles = allot::roles<allot::role::ordering>;

  [[nodiscard]] static allot::sort_key key(const auto& view, const allot::job_record& job) {
    return {allot::to_seconds(view.data(job).deadline)};
  }
};
