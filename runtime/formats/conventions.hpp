#pragma once

#include <string>

#include "formats/dates.hpp"
#include "formats/input_error.hpp"
#include "formats/values.hpp"

namespace allot::runtime {

/// Settles what a file may leave ambiguous.
struct conventions {
  decimal_mark decimal = decimal_mark::unknown;
  date_order dates = date_order::unknown;
  /// Whether the user gives these as flags, and not as keys of a scenario.
  bool from_flags = false;
};

/// A value that has two readings. Only whoever reads its file knows how the user can settle it.
class ambiguous_value : public value_error {
 public:
  enum class doubt { decimal, dates };

  ambiguous_value(doubt about, const std::string& message) : value_error{message}, about_{about} {}

  /// The flag or the key that settles it.
  [[nodiscard]] std::string remedy(const conventions& given) const {
    if (about_ == doubt::decimal) {
      return given.from_flags ? "add --decimal , or --decimal ."
                              : R"(set decimal = "," or "." under [workload])";
    }
    return given.from_flags ? "add --date-order dmy or --date-order mdy"
                            : R"(set date_order = "dmy" or "mdy" under [workload])";
  }

 private:
  doubt about_;
};

}  // namespace allot::runtime
