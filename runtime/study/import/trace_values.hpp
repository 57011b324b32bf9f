#pragma once

#include "formats/time_reader.hpp"
#include "formats/tres.hpp"
#include "study/import/trace_table.hpp"

namespace allot::runtime {

/// Whether a cell says that there is no value, as `Unknown`, `None` and `N/A` do.
[[nodiscard]] bool stands_for_nothing(std::string_view text);

/// What a job held, with a part of a GPU rounded up.
struct held_gpus : gpu_resources {
  double unrounded = 0;
};

/// Reads the cells of a trace as values. Each is empty where the trace has none, and throws
/// `input_error` where it has a wrong one.
class trace_values {
 public:
  explicit trace_values(const trace_table& table) : table_{table}, times_{table.cells.style()} {}

  [[nodiscard]] held_gpus resources(std::size_t row) const;
  /// Each is for all of the job, and 0 where the trace has none. They throw `value_error`.
  [[nodiscard]] double cpus(std::size_t row) const;
  [[nodiscard]] double memory_gib(std::size_t row, double cpus) const;
  [[nodiscard]] int nodes(std::size_t row) const;
  [[nodiscard]] std::optional<instant> time(std::size_t row, std::size_t role);
  [[nodiscard]] std::optional<duration> length(std::size_t row, std::size_t role) const;
  /// `forever` for a job that had no limit of its own.
  [[nodiscard]] std::optional<duration> time_limit(std::size_t row) const;
  /// Whether its state says that the job still waited or ran.
  [[nodiscard]] bool under_way(std::size_t row) const;
  [[nodiscard]] const time_reader& times() const { return times_; }

  template <class Parse>
  [[nodiscard]] auto read(std::size_t row, std::size_t role, Parse parse) const {
    const csv_table& cells = table_.cells;
    return stands_for_nothing(cells.cell(row, role)) ? std::nullopt : cells.read(row, role, parse);
  }

 private:
  /// The product of the role's factors. An empty cell counts as 1.
  [[nodiscard]] double factor(std::size_t row, std::size_t role) const;
  /// What Slurm's list says of `resource`, unless the user chose a column; else the role's cell.
  [[nodiscard]] std::string_view amount_text(std::size_t row, std::size_t role,
                                             std::string_view resource) const;
  /// Throws `value_error`.
  [[nodiscard]] double amount(std::string_view text) const;

  const trace_table& table_;
  time_reader times_;
};

}  // namespace allot::runtime
