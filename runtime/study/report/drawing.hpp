#pragma once

#include <allot/core/cluster.hpp>
#include <allot/sim/schedule.hpp>

#include "formats/scenario.hpp"
#include "study/report/comparison.hpp"

namespace allot::runtime {

/// The mean number of GPUs in each step of a replay.
class gpu_series {
 public:
  gpu_series(instant end, duration step);

  /// Takes the same time however long the stretch is.
  void add(instant from, instant until, int gpus);
  [[nodiscard]] std::vector<double> means() const;

 private:
  void change(instant at, int by);

  instant end_;
  duration step_;
  /// The change of level within each step, and the GPU-seconds that passed before it was made.
  std::vector<std::int64_t> changes_;
  std::vector<double> missed_;
};

/// A column with its figures, and the charts that are gathered while those are measured. `boxes` is
/// the room for its GPU map; with none, it gets no charts.
[[nodiscard]] column_result measured_column(const std::string& policy, const scenario& given,
                                            const sim::schedule& done, std::size_t boxes);

/// Maps runs, services and nodes that are out, in at most `boxes` rectangles. A row's kind is its
/// `sim::ending`, then 6 for a drained node and 7 for a failed one. A run whose GPUs are not known
/// gets one range, whose first GPU means nothing. Bookings that begin before the end are all kept.
[[nodiscard]] gpu_map map_gpus(const cluster& machines, const workload& load,
                               const sim::schedule& done, std::size_t boxes);

}  // namespace allot::runtime
