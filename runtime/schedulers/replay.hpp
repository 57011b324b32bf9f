#pragma once

#include <allot/core/explanation.hpp>
#include <allot/sim/figures.hpp>
#include <allot/sim/schedule.hpp>
#include <allot/sim/workload.hpp>
#include <memory>
#include <string_view>
#include <vector>

#include "formats/config.hpp"

namespace allot::runtime {

/// A simulation, whichever scheduler it drives. Each ready-made scheduler is compiled once behind
/// this interface.
class replay {
 public:
  replay() = default;
  replay(const replay&) = delete;
  replay(replay&&) = delete;
  replay& operator=(const replay&) = delete;
  replay& operator=(replay&&) = delete;
  virtual ~replay() = default;

  virtual void run_to(instant time) = 0;
  [[nodiscard]] virtual std::optional<explanation> explain(job_id job) const = 0;
  [[nodiscard]] virtual const sim::schedule& so_far() const = 0;
  /// Call it once, and last.
  [[nodiscard]] virtual sim::schedule finish() = 0;
};

[[nodiscard]] std::vector<std::string_view> policy_names();

/// `load` must outlive the result. Throws `input_error` for an unknown policy.
[[nodiscard]] std::unique_ptr<replay> start_replay(std::string_view policy, const config& setup,
                                                   const sim::workload<>& load);

/// Throws `config_error` unless every policy accepts its options.
void check_options(const config& setup);

struct result {
  std::string policy{};
  sim::schedule schedule{};
  sim::figures figures{};
};

/// Replays the workload through each policy, in parallel.
[[nodiscard]] std::vector<result> run_policies(const std::vector<std::string>& policies,
                                               const config& setup, const sim::workload<>& load);

}  // namespace allot::runtime
