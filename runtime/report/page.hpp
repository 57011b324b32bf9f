#pragma once

#include "formats/workload.hpp"
#include "report/comparison.hpp"

namespace allot::runtime {

struct page_heading {
  std::string title{};
  std::string about{};
};

/// One HTML file that needs no other. The comparison's columns must have their charts.
[[nodiscard]] std::string report_page(const page_heading& heading, const workload& load,
                                      const comparison& done);

}  // namespace allot::runtime
