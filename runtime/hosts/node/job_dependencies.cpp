#include <fmt/core.h>

#include "hosts/node/job_manager.hpp"

namespace allot::runtime {

void job_manager::await_earlier(const std::shared_ptr<submission>& terms) {
  for (const job_id id : terms->after) {
    dependents_.emplace(id, terms);
    if (find(id) != nullptr) continue;
    // One that has been pruned had completed, or it would have ended these jobs at the time.
    const std::optional<job_entry> earlier = entry(id);
    fresh_ends_.emplace_back(id, !earlier || earlier->exit_code == 0);
  }
}

/// A loop and no recursion, since a chain of dependencies can be long.
void job_manager::settle_dependents() {
  while (!fresh_ends_.empty()) {
    const auto [earlier, completed] = fresh_ends_.back();
    fresh_ends_.pop_back();
    while (const auto dependent = dependents_.extract(earlier)) {
      submission& terms = *dependent.mapped();
      const bool is_met = completed || !terms.must_complete.contains(earlier);
      if (is_met) terms.after.erase(earlier);
      if (is_met && !terms.after.empty()) continue;
      for (const job_id id : terms.jobs) {
        live_job* job = find(id);
        if (job != nullptr && is_met) queue(*job);
        if (job == nullptr || is_met) continue;
        end(*job, {"cancelled", 1,
                   fmt::format("it was to follow job {}, which did not complete", earlier)});
      }
    }
  }
}

}  // namespace allot::runtime
