#pragma once

#include <map>

#include "import/sshare.hpp"
#include "import/trace.hpp"

namespace allot::runtime {

/// A weight for each account that has jobs, and for those above it.
struct budget_guess {
  std::map<std::string, double, std::less<>> weights{};
  /// Otherwise each weight is the account's percentage of the trace's GPU time.
  bool from_sshare = false;
};

/// Also moves each job to its leaf of the tree. Throws `input_error`.
[[nodiscard]] budget_guess guess_budgets(trace& found, const std::optional<slurm_shares>& shares);

}  // namespace allot::runtime
