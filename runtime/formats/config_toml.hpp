#pragma once

#include <allot/runtime/detail/config.hpp>

#include "formats/serve_options.hpp"
#include "formats/toml_section.hpp"

namespace allot::runtime {

/// Reads the keys of `top` that describe the cluster and its policies.
[[nodiscard]] config read_config(toml_section& top, option_lines& lines);

/// The same, keeping what only a daemon acts on.
[[nodiscard]] config read_config(toml_section& top, option_lines& lines, serve_options& serving);

/// Throws `input_error`, at the option's line, unless the schedulers accept the options.
void check_config(const config& given, const std::string& file, const option_lines& lines);

}  // namespace allot::runtime
