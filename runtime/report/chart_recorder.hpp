#pragma once

#include <allot/sim/detail/taps.hpp>
#include <allot/sim/schedule.hpp>
#include <map>

#include "formats/workload.hpp"
#include "report/charts.hpp"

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

/// Gathers a schedule's series and waits while it is measured.
class chart_recorder {
 public:
  chart_recorder(const workload& load, const sim::schedule& done);

  /// They refer to this recorder.
  [[nodiscard]] sim::detail::taps taps();
  /// All but the GPU map.
  [[nodiscard]] charts finish();

 private:
  duration step_;
  gpu_series jobs_asked_;
  gpu_series jobs_held_{jobs_asked_};
  gpu_series services_asked_{jobs_asked_};
  gpu_series services_held_{jobs_asked_};
  gpu_series scattered_{jobs_asked_};
  std::map<int, std::vector<double>> waits_by_size_;
};

}  // namespace allot::runtime
