#pragma once

#include <allot/runtime/detail/config.hpp>

#include "formats/scenario.hpp"
#include "formats/serve_options.hpp"
#include "formats/toml_section.hpp"

namespace allot::runtime {

/// Reads the keys of `top` that describe the cluster and its policies.
/// What only a daemon acts on goes to `serving`.
[[nodiscard]] config read_config(toml_section& top, option_lines& lines, serve_options& serving);

/// Throws `input_error`, at the option's line, unless the schedulers accept the options.
void check_config(const config& given, const std::string& file, const option_lines& lines);

/// Changes a scenario as editing its file would. One of several `[[sections]]` is chosen by its
/// name or its position, as in `services.chat.warmup` and `nodes.0.count`. Throws `input_error`.
void apply_setting(const setting& given, toml::table& document);

}  // namespace allot::runtime
