#pragma once

#include <vector>

#include "import/trace_table.hpp"

namespace allot::runtime {

/// sacct quotes nothing, so a job's name may hold the delimiter or a line end, and with
/// `--delimiter=,` every resource list does. This knows what each column holds, and so finds where
/// the fields of a row belong.
class sacct_layout {
 public:
  sacct_layout(const table_text& text, const column_map& map);

  /// Gives `fields` one entry for each column, reading on where the row does. False for a line
  /// that only continues the last row's last column. Throws `input_error` if it cannot be sure.
  bool mend(record_reader& reader, record& fields) const;

 private:
  enum class content { other, free_text, list, partition, number, time, word, resources };

  [[nodiscard]] static content content_of(const std::string& key);
  [[nodiscard]] bool fits(const record& fields) const;
  [[nodiscard]] bool agree(const record& one, const record& other) const;
  [[nodiscard]] std::vector<record> readings(const record& fields) const;

  std::vector<content> columns_;
  std::vector<std::size_t> read_;
  std::size_t gpus_at_;
  /// The columns up to the last that has a name; `-p` ends each line with a delimiter.
  std::size_t named_ = 0;
  bool commas_;
  bool quoted_;
};

}  // namespace allot::runtime
