#pragma once

#include <allot/presets/horizon.hpp>

namespace allot::presets {

/// `horizon` with budgets and fair share. Accounts take turns by rank, value orders each one's
/// jobs, and only unfunded runs are interrupted.
template <class Value = decaying_value>
[[nodiscard]] auto fair_horizon(const options& given = {},
                                const allot::horizon<Value>& planner = {}) {
  return bundle{horizon(given, planner), given.budgets, given.ledger, given.fair_share};
}

}  // namespace allot::presets
