#pragma once

#include <string_view>

namespace allot::runtime {

/// The report without its data, which the build makes from `web/`.
[[nodiscard]] std::string_view empty_page();

}  // namespace allot::runtime
