#pragma once

#include <allot/runtime/detail/config.hpp>
#include <allot/sim/schedule.hpp>
#include <string>

#include "formats/workload.hpp"

namespace allot::test {

/// Whether a block is one that the contiguous policy may give the job. Written from the rules, with
/// none of the placer's code.
[[nodiscard]] bool is_legal(const cluster& machines, const job<runtime::fields>& request,
                            const block& gpus, bool adjacent_nodes);

/// The first rule that a schedule breaks; empty if it breaks none.
[[nodiscard]] std::string audit(const std::string& policy, const runtime::config& setup,
                                const runtime::workload& load, const sim::schedule& done);

}  // namespace allot::test
