#pragma once

#include <optional>
#include <string>
#include <vector>

#include "study/import/service_demand.hpp"
#include "study/import/trace.hpp"

namespace allot::runtime {

/// The arguments of `allot import`, as typed.
struct import_arguments {
  std::vector<std::string> words{};
  std::vector<std::string> maps{};
  std::vector<std::string> partitions{};
  std::optional<std::string> scenario{};
  std::optional<std::string> shares{};
  std::optional<std::string> max_min_runtime{};
  std::optional<std::string> demand{};
  std::optional<std::string> replica_rate{};
  std::optional<int> gpus_per_replica{};
  std::optional<std::string> service{};
  std::optional<std::string> decimal{};
  std::optional<std::string> date_order{};
  bool force = false;
  bool json = false;
};

/// What they ask for.
struct import_plan {
  std::optional<std::string> jobs_file{};
  std::optional<std::string> rates_file{};
  trace_options options{};
  replica_size replica{};
};

/// Throws `input_error`.
[[nodiscard]] import_plan plan_import(const import_arguments& given);

}  // namespace allot::runtime
