#pragma once

#include <allot/parts/demand_curve.hpp>
#include <optional>

#include "study/import/rates.hpp"

namespace allot::runtime {

struct replica_size {
  /// What one replica serves, in the unit of the rates.
  double rate = 1;
  int gpus = 1;
};

/// The GPUs that a service's requests need.
struct service_demand {
  std::string name{};
  /// It begins at 0, and repeats with the length of the rates.
  demand_curve curve{};

  /// Over time.
  [[nodiscard]] double mean_gpus() const;
  /// What a static reservation of the peak leaves idle in one period.
  [[nodiscard]] double idle_gpu_hours() const;
  [[nodiscard]] double idle_share() const;
};

/// A service for each name among the series, or `one_service` for their sum. Time 0 is the first
/// sample; or `origin`, where that and the rates both count from 1970. Throws `input_error`.
[[nodiscard]] std::vector<service_demand> demand_for(const request_rates& rates,
                                                     replica_size replica,
                                                     const std::optional<std::string>& one_service,
                                                     std::optional<instant> origin);

/// The services as a `demand.csv`.
[[nodiscard]] std::string demand_text(std::span<const service_demand> services);

}  // namespace allot::runtime
