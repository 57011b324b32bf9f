#pragma once

#include "gpu_doubles.hpp"
#include "workloads/python.hpp"

namespace allot::test {

/// A daemon that finds its GPUs through the doubles.
inline daemon_options detecting(const std::string& config = "") {
  return {.config = config, .arguments = {}};
}

/// What CUDA shows a job, and what allot assigned it.
inline nlohmann::json job_facts(const test_daemon& node, const std::string& python, int gpus) {
  const reply job = node.allot(
      {"run", "--gpus", std::to_string(gpus), "--", python, workload("hold_gpu.py"), "0"});
  INFO(job.err);
  REQUIRE(job.code == 0);
  return job.json();
}

inline std::vector<card> first_cards(std::size_t count) {
  std::vector<card> cards = b300_node();
  cards.resize(count);
  return cards;
}

inline bool gpu_becomes(const test_daemon& node, std::size_t gpu, const char* state) {
  return eventually([&] { return node.queue()["gpus"][gpu]["state"] == state; });
}

}  // namespace allot::test
