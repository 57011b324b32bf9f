#pragma once

#include <toml++/toml.h>

#include "formats/setting.hpp"

namespace allot::runtime {

/// Changes a scenario as editing its file would. One of several `[[sections]]` is chosen by its
/// name or its position, as in `services.chat.warmup` and `nodes.0.count`. Throws `input_error`.
void apply_setting(const setting& given, toml::table& document);

}  // namespace allot::runtime
