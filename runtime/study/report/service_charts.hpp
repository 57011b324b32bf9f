#pragma once

#include <allot/sim/schedule.hpp>

#include "study/report/charts.hpp"

namespace allot::runtime {

/// Gathers what each service needed, held and lacked.
class service_charts {
 public:
  service_charts(std::size_t services, const sim::schedule& done);

  void add_demand(std::size_t service, instant from, instant until, int gpus);
  /// A service's must come in order of time.
  void add_lack(std::size_t service, instant from, instant until, int gpus);

  /// `boxes` is the room of the column's GPU map.
  [[nodiscard]] std::vector<service_chart> finish(std::size_t boxes);

 private:
  struct gathered {
    sim::detail::level asked{};
    sim::detail::level serving{};
    sim::detail::level warming{};
    std::vector<shortfall> shortfalls{};
  };

  instant end_;
  std::vector<gathered> services_;
};

}  // namespace allot::runtime
