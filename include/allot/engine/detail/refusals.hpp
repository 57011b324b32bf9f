#pragma once

#include <allot/core/cluster.hpp>
#include <allot/core/error.hpp>
#include <allot/core/time.hpp>

/// The engine's answers to events that it turns down.
namespace allot::detail {

inline status check_time(instant now) {
  if (in_range(now)) return {};
  return {error_code::invalid, "the time must be from 0 to 2^48 ms"};
}

[[gnu::cold]] inline status about_job(error_code code, job_id id, std::string_view what) {
  return {code, join({"job ", std::to_string(id), what})};
}

[[gnu::cold]] inline status about_node(error_code code, node_id node, std::string_view what) {
  return {code, join({"node ", std::to_string(node), what})};
}

inline status unknown_job(job_id id) {
  return about_job(error_code::unknown, id, " was never submitted, or has ended");
}

inline status already_here(job_id id) {
  return about_job(error_code::duplicate, id, " is already here");
}

[[gnu::cold]] inline status stale_run(run_id run) {
  return {error_code::stale, join({"attempt ", std::to_string(run.attempt), " of job ",
                                   std::to_string(run.job), " is not running"})};
}

[[gnu::cold]] inline status unknown_node(node_id node, const cluster& machines) {
  if (node < machines.size()) return about_node(error_code::unknown, node, " was removed");
  return {error_code::unknown, join({"there is no node ", std::to_string(node), "; the last is ",
                                     std::to_string(machines.size() - 1)})};
}

[[gnu::cold]] inline status never_fits(const footprint& size, const cluster& machines) {
  const std::string needs = size.nodes > 0 ? join({counted(size.nodes, "node"), " of "}) : "";
  return {error_code::too_large, join({"the job needs ", needs, counted(size.piece(), "GPU"),
                                       size.any_model() ? "" : " of its models",
                                       ", and no model in one top-level group of this cluster of ",
                                       counted(machines.gpus(), "GPU"), " has such a block"})};
}

}  // namespace allot::detail
