#pragma once

#include <allot/policy/service.hpp>

#include "formats/csv_table.hpp"

namespace allot::runtime {

/// Fills in each service's curve. Throws `input_error`.
void read_demand(const std::filesystem::path& file, conventions given, std::span<service> services,
                 std::vector<std::string>& notes);

}  // namespace allot::runtime
