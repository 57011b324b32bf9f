#pragma once

#include <allot/core/cluster.hpp>
#include <allot/sim/schedule.hpp>
#include <string>

#include "formats/workload.hpp"
#include "study/report/comparison.hpp"
#include "text/json.hpp"

namespace allot::runtime {

/// The figures side by side.
[[nodiscard]] std::string figures_table(const comparison& done);

/// Those, then a row for each account and column, then the headline and the caveats.
[[nodiscard]] std::string comparison_text(const comparison& done);

/// One column's figures as a JSON object.
[[nodiscard]] json column_json(const column_result& from);

/// An object with each column's figures under its name.
[[nodiscard]] std::string comparison_json(const comparison& done);

struct page_heading {
  std::string title{};
  std::string about{};
};

/// One HTML file that needs no other. The comparison's columns must have their charts.
[[nodiscard]] std::string report_page(const page_heading& heading, const workload& load,
                                      const comparison& done);

/// A schedule as CSV: one row a run, in order of start; then services' rows; then rejected jobs.
[[nodiscard]] std::string schedule_csv(const cluster& machines, const workload& load,
                                       const sim::schedule& done);

/// The same rows as objects, each with its account.
[[nodiscard]] json schedule_json(const cluster& machines, const workload& load,
                                 const sim::schedule& done);

}  // namespace allot::runtime
