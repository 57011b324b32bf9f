#pragma once

#include <string_view>
#include <vector>

namespace allot::runtime {

/// Why rows were left out or changed.
struct row_cause {
  /// Its name in JSON.
  std::string_view key;
  /// Completes "3 rows ...".
  std::string_view text;
};

/// Counts rows by cause, in the order in which the causes first came up.
class tally {
 public:
  struct entry {
    row_cause cause;
    std::size_t rows = 0;
    std::size_t first_line = 0;
  };

  void add(const row_cause& cause, std::size_t line) {
    for (entry& known : entries_) {
      if (known.cause.key != cause.key) continue;
      ++known.rows;
      if (line < known.first_line) known.first_line = line;
      return;
    }
    entries_.push_back({cause, 1, line});
  }

  [[nodiscard]] const std::vector<entry>& entries() const { return entries_; }

 private:
  std::vector<entry> entries_;
};

}  // namespace allot::runtime
