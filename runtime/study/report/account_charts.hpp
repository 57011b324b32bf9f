#pragma once

#include <allot/parts/account_tree.hpp>
#include <allot/sim/schedule.hpp>

#include "formats/workload.hpp"
#include "study/report/charts.hpp"

namespace allot::runtime {

/// Gathers what each account claimed and held. A parent counts all below it as its own.
class account_charts {
 public:
  account_charts(const workload& load, const sim::schedule& done);

  void add_claim(std::string_view account, instant from, instant until, int gpus);
  void add_wait(std::string_view account, double seconds);
  void set_share(std::string_view account, double share);

  /// Parents come before their children. `boxes` is the room of the column's GPU map.
  [[nodiscard]] std::vector<account_chart> finish(int gpus, std::size_t boxes);

 private:
  struct gathered {
    double share = 0;
    sim::detail::level claimed{};
    sim::detail::level funded{};
    sim::detail::level unfunded{};
    sim::detail::level services{};
    std::vector<double> waits{};
  };

  /// Calls `visit` on the account and on each above it.
  void climb(std::string_view account, auto visit);

  instant end_;
  account_tree tree_;
  detail::table<account_id, gathered> accounts_;
};

}  // namespace allot::runtime
