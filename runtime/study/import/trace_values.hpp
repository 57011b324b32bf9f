#pragma once

#include "formats/time_reader.hpp"
#include "formats/tres.hpp"
#include "study/import/trace_table.hpp"

namespace allot::runtime {

/// Whether a cell says that there is no value, as `Unknown`, `None` and `N/A` do.
[[nodiscard]] bool stands_for_nothing(std::string_view text);

/// Reads the cells of a trace as values. Each is empty where the trace has none, and throws
/// `input_error` where it has a wrong one.
class trace_values {
 public:
  explicit trace_values(const trace_table& table) : table_{table}, times_{table.cells.style()} {}

  /// Rounds a part of a GPU up, and then sets `rounded`.
  [[nodiscard]] gpu_resources resources(std::size_t row, bool& rounded) const;
  [[nodiscard]] int nodes(std::size_t row) const;
  [[nodiscard]] std::optional<instant> time(std::size_t row, std::size_t role);
  [[nodiscard]] std::optional<duration> length(std::size_t row, std::size_t role) const;
  /// `forever` for a job that had no limit of its own.
  [[nodiscard]] std::optional<duration> time_limit(std::size_t row) const;
  /// Whether its state says that the job still waited or ran.
  [[nodiscard]] bool under_way(std::size_t row) const;
  [[nodiscard]] bool has_dates() const { return times_.has_dates(); }

  template <class Parse>
  [[nodiscard]] auto read(std::size_t row, std::size_t role, Parse parse) const {
    const csv_table& cells = table_.cells;
    return stands_for_nothing(cells.cell(row, role)) ? std::nullopt : cells.read(row, role, parse);
  }

 private:
  const trace_table& table_;
  time_reader times_;
};

}  // namespace allot::runtime
