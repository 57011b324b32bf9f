#pragma once

#include <span>
#include <vector>

#include "study/import/trace_table.hpp"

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

  struct search {
    record begun{};
    std::vector<record> readings{};
    std::size_t steps = 0;
  };

  [[nodiscard]] static content content_of(const std::string& key);
  [[nodiscard]] static bool holds(std::string_view text, content kind);
  [[nodiscard]] bool agree(const record& one, const record& other) const;
  void read_on(std::span<const std::string_view> rest, search& found) const;
  void rejoin(record& fields) const;
  [[nodiscard]] bool continues_text(const record& fields) const;

  std::vector<content> columns_;
  std::vector<std::size_t> read_;
  std::size_t gpus_at_;
  std::size_t partition_at_;
  /// The columns up to the last that has a name; `-p` ends each line with a delimiter.
  std::size_t named_ = 0;
  bool commas_;
  bool quoted_;
};

}  // namespace allot::runtime
