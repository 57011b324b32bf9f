#pragma once

#include <allot/policy.hpp>

namespace allot {

/// Nobody overtakes a job that does not fit.
struct fifo {
  using roles = allot::roles<role::blockage>;

  static verdict blocked(auto& /*cycle*/, const job_record& /*job*/) { return verdict::stop; }
};

}  // namespace allot
