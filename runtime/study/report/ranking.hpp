#pragma once

#include <allot/sim/schedule.hpp>

#include "study/report/figure_list.hpp"

/// Which columns may be compared, and which of them do best. Nothing here depends on their order.
namespace allot::runtime {

[[nodiscard]] admitted_work work_in(const scenario& given, const sim::schedule& done);

/// The replay that ran the most work. Those that ran the same are ranked.
[[nodiscard]] const column_result& fullest_replay(const comparison& done);

/// Whether it ran that work, as the jobs are.
[[nodiscard]] bool is_ranked(const column_result& column, const column_result& fullest);

[[nodiscard]] bool is_baseline(const column_result& column);

/// The positions of the ranked columns that show the figure's best value; none if they all do.
[[nodiscard]] std::vector<std::size_t> best_at(const figure<sim::figures>& which,
                                               const comparison& done);

/// A figure that counts in a contest, where it differs by `least` and by `part` of its size.
struct talking_point {
  std::string_view key{};
  std::string_view phrase{};
  int weight = 1;
  double least = 0;
  double part = 0;

  [[nodiscard]] const figure<sim::figures>& measure() const;
  /// 1 if `subject` does better than `base`, -1 if worse, and otherwise 0.
  [[nodiscard]] int verdict(const column_result& subject, const column_result& base) const;
};

/// The most important first.
[[nodiscard]] std::span<const talking_point> talking_points();

/// The weight of the points that `subject` wins against `base`, less that of those that it loses.
[[nodiscard]] int margin(const column_result& subject, const column_result& base);

/// Sorts by the contests won against each other, and then by their margins.
void sort_strongest_first(std::vector<const column_result*>& columns);

}  // namespace allot::runtime
