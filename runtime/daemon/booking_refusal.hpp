#pragma once

#include <allot/runtime/detail/any_scheduler.hpp>
#include <span>
#include <string>

#include "formats/serve_options.hpp"

namespace allot::runtime {

/// The scheduler's `answer` to `asked` in the terms of a config: the `listed` bookings go by their
/// lines, and the earliest time that works is a date and time.
[[nodiscard]] std::string refusal_reason(const any_scheduler& scheduler, instant now,
                                         const booking& asked, const status& answer,
                                         std::span<const listed_booking> listed);

}  // namespace allot::runtime
