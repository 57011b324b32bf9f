#pragma once

#include <span>
#include <string>

#include "replay/replay.hpp"

namespace allot::runtime {

/// The figures side by side, a column for each policy.
[[nodiscard]] std::string figures_table(std::span<const result> results, bool has_services);

/// A row for each account and policy.
[[nodiscard]] std::string accounts_table(std::span<const result> results);

/// One policy's figures as a JSON object.
[[nodiscard]] std::string result_json(const result& only);

/// An object with each policy's figures under its name.
[[nodiscard]] std::string comparison_json(std::span<const result> results);

}  // namespace allot::runtime
