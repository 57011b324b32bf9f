#pragma once

#include <allot/core/time.hpp>
#include <string_view>

namespace allot::runtime {

/// Which comes first in a date such as `03/04/2026`.
enum class date_order { unknown, day_first, month_first };

struct timestamp {
  /// Since 1970. A date with no zone is read as UTC.
  instant time{};
  bool has_zone = false;
};

/// Whether `text` is meant as a date and not as a duration.
[[nodiscard]] bool looks_like_date(std::string_view text);

/// What `text` proves about its file's order, as `25/12/2026` does.
[[nodiscard]] date_order date_evidence(std::string_view text);

/// A date with an optional time and zone. Throws `value_error`.
[[nodiscard]] timestamp parse_date(std::string_view text, date_order order = date_order::unknown);

}  // namespace allot::runtime
