#pragma once

#include <allot/core/booking.hpp>
#include <allot/runtime/detail/config.hpp>
#include <span>

#include "formats/serve_options.hpp"
#include "formats/toml_section.hpp"

/// `[[bookings]]`. Each function throws `input_error`.
namespace allot::runtime {

/// Those of a scenario, numbered from 1, where `at` counts from the start of the replay. Every
/// policy must take them, so that the columns of a comparison have the same.
[[nodiscard]] std::vector<booking> read_replay_bookings(std::span<toml_section> sections,
                                                        const config& setup);

/// Those of a daemon's config, where `at` is a date and time. No scheduler has seen them yet.
[[nodiscard]] std::vector<listed_booking> read_dated_bookings(std::span<toml_section> sections);

}  // namespace allot::runtime
