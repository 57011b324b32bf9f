#include "hosts/node/run_environment.hpp"

#include "topology/placement.hpp"

namespace allot::runtime {
namespace {

std::string value_in(const std::vector<std::string>& environment, const std::string& name) {
  const std::string start = name + "=";
  for (const std::string& next : environment) {
    if (next.starts_with(start)) return next.substr(start.size());
  }
  return "";
}

void set_default(std::vector<std::string>& environment, const std::string& name,
                 const std::string& value) {
  if (value_in(environment, name).empty()) set_variable(environment, name, value);
}

}  // namespace

void place_order(run_order& order, const stored_run& row, const node_state& node,
                 const std::vector<std::size_t>& gpus, const std::string& mark) {
  std::vector<std::string>& environment = order.what.environment;
  order.grace = node.grace();
  order.max_log_bytes = node.base.config.options.max_log_bytes;
  order.near = affinity_of(node.machine, gpus);
  node.fences.confine(row.id, gpus, order);
  for (const auto& [name, value] : gpu_environment(node.machine, gpus, node.fences.isolates())) {
    set_variable(environment, name, value);
  }
  set_variable(environment, "ALLOT_ATTEMPT", std::to_string(row.attempt));
  environment.push_back(mark);

  // Two torchrun jobs would both take port 29500, and each would kill its workers 30 s into the
  // grace.
  set_default(environment, "MASTER_PORT", value_in(environment, "PET_MASTER_PORT"));
  set_default(environment, "MASTER_PORT", std::to_string(row.master_port));
  set_default(environment, "PET_MASTER_PORT", value_in(environment, "MASTER_PORT"));
  set_default(environment, "TORCH_ELASTIC_SHUTDOWN_TIMEOUT",
              std::to_string(std::chrono::ceil<std::chrono::seconds>(order.grace).count()));
}

void forget_outer_job(std::vector<std::string>& environment) {
  if (!value_in(environment, "ALLOT_RUN").empty() &&
      value_in(environment, "MASTER_PORT") == value_in(environment, "PET_MASTER_PORT")) {
    unset_variable(environment, "MASTER_PORT");
    unset_variable(environment, "PET_MASTER_PORT");
  }
  for (const char* name : {"ALLOT_RUN", "ALLOT_JOB_ID", "ALLOT_ARRAY_INDEX"}) {
    unset_variable(environment, name);
  }
}

}  // namespace allot::runtime
