#pragma once

#include <allot/runtime/fields.hpp>
#include <allot/sim/workload.hpp>

namespace allot::runtime {

using task = sim::task<fields>;
using workload = sim::workload<fields>;

}  // namespace allot::runtime
