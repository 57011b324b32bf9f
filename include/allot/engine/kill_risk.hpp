#pragma once

#include <allot/detail/text.hpp>
#include <allot/engine/records.hpp>
#include <string>

namespace allot {

/// Says why preemption could end a funded job and lose its work, in a sentence. Empty if it could
/// not. A host adds how its users give a limit, which `job.limit.longest` bounds.
[[nodiscard]] inline std::string kill_risk(const job_record& job) {
  if (!job.can_be_killed()) return {};
  std::string why = "no time limit protects it";
  const std::string limit = "its time limit of " + to_string(job.limit.length);
  if (job.limit.effect == limit_effect::refused) {
    why = "a cap or another rule has no room for " + limit;
  } else if (job.limit.effect == limit_effect::too_long && job.limit.longest > duration::zero()) {
    why = detail::join({limit, " is above max_time_limit, ", to_string(job.limit.longest)});
  }
  return detail::join({"It is not resumable and ", why, ", so after ",
                       to_string(job.protection.minimum), " it can be ended as a last resort."});
}

}  // namespace allot
