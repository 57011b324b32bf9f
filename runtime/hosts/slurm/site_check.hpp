#pragma once

#include "hosts/slurm/site_state.hpp"

namespace allot::runtime::slurm {

/// `allot serve --slurm --check`: prints what the site's config lacks, or has at odds with allot.
/// Returns 1 if allot could not keep its promises there, and 0 if there are at most warnings.
int print_check(const snapshot& site, const bridge_options& options, const serve_config& config);

}  // namespace allot::runtime::slurm
