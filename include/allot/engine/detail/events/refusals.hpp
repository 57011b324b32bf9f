#pragma once

#include <allot/core/cluster.hpp>
#include <allot/core/error.hpp>
#include <allot/core/time.hpp>

/// The engine's answers to events that it turns down.
namespace allot::detail {

status bad_time();
status about_job(error_code code, job_id id, std::string_view what);
status about_node(error_code code, node_id node, std::string_view what);

inline status unknown_job(job_id id) {
  return about_job(error_code::unknown, id, " was never submitted, or has ended");
}

inline status already_here(job_id id) {
  return about_job(error_code::duplicate, id, " is already here");
}

status stale_run(run_id run);
status unknown_node(node_id node, const cluster& machines);
status never_fits(const footprint& size, const cluster& machines);
/// For a job whose GPUs would fit.
status never_fits(const footprint& size, const resources& per_gpu);
status about_booking(error_code code, booking_id id, std::string_view what);

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE status bad_time() { return {error_code::invalid, "the time must be from 0 to 2^48 ms"}; }

ALLOT_RARE status about_job(error_code code, job_id id, std::string_view what) {
  return {code, join({"job ", std::to_string(id), what})};
}

ALLOT_RARE status about_node(error_code code, node_id node, std::string_view what) {
  return {code, join({"node ", std::to_string(node), what})};
}

ALLOT_RARE status stale_run(run_id run) {
  return {error_code::stale, join({"attempt ", std::to_string(run.attempt), " of job ",
                                   std::to_string(run.job), " is not running"})};
}

ALLOT_RARE status unknown_node(node_id node, const cluster& machines) {
  if (node < machines.size()) return about_node(error_code::unknown, node, " was removed");
  return {error_code::unknown, join({"there is no node ", std::to_string(node), "; the last is ",
                                     std::to_string(machines.size() - 1)})};
}

ALLOT_RARE status never_fits(const footprint& size, const cluster& machines) {
  const std::string needs = size.nodes > 0 ? join({counted(size.nodes, "node"), " of "}) : "";
  return {error_code::too_large, join({"the job needs ", needs, counted(size.piece(), "GPU"),
                                       size.any_model() ? "" : " of its models",
                                       ", and no model in one top-level group of this cluster of ",
                                       counted(machines.gpus(), "GPU"), " has such a block"})};
}
ALLOT_RARE status never_fits(const footprint& size, const resources& per_gpu) {
  const auto all = [&](std::int64_t each) {
    return number(static_cast<double>(each) * size.gpus / resource_scale);
  };
  return {error_code::too_large,
          join({"the job needs ", all(per_gpu.cpus), " CPUs and ", all(per_gpu.memory),
                " GiB of memory with its ", counted(size.gpus, "GPU"),
                ", and no nodes that could hold those GPUs have that much"})};
}

ALLOT_RARE status about_booking(error_code code, booking_id id, std::string_view what) {
  return {code, join({"booking ", std::to_string(id), what})};
}

#endif

}  // namespace allot::detail
