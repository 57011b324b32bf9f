#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/csv_table.hpp"

namespace allot::runtime {

/// Something that an import reads from a column.
struct column_role {
  /// A count or a size may be the product of several columns.
  enum class holds { text, number, time, count, size };

  /// What `--map` calls it.
  std::string_view name;
  holds kind = holds::text;
  /// The `column_key` of each header that surely means this, best first.
  std::string_view synonyms{};
  /// Parts of headers that may mean this. They are suggested, and never acted on.
  std::string_view hints{};
  /// A job does without it, so no file is refused for what this column holds.
  bool is_extra = false;
};

/// One `--map ROLE=COLUMN`. The column may end in `:UNIT` or be `A*B`; an empty one reads nothing.
struct column_choice {
  std::string role{};
  std::string column{};
};

/// The table in `text` whose header best fits these roles and choices. Throws `input_error`.
[[nodiscard]] table_text find_mapped_table(std::string_view text, const std::string& file,
                                           std::span<const column_role> roles,
                                           std::span<const column_choice> choices);

/// Which column plays each role. Roles are numbered in the order given.
class column_map {
 public:
  struct source {
    std::size_t position = no_column;
    /// What a bare number counts: so many seconds, GPUs, CPUs or bytes.
    std::optional<double> unit{};
    /// Whether `--map` named it.
    bool chosen = false;
    /// What its values are multiplied by: those of the columns at these positions, and a number.
    std::vector<std::size_t> factors{};
    double scale = 1;

    [[nodiscard]] bool is_product() const { return !factors.empty() || scale != 1; }
  };

  /// The last choice for a role wins, and those for other roles are passed over. Throws
  /// `input_error` if one names no column.
  column_map(const table_text& text, std::span<const column_role> roles,
             std::span<const column_choice> choices);

  [[nodiscard]] bool has(std::size_t role) const { return sources_[role].position != no_column; }
  [[nodiscard]] const source& operator[](std::size_t role) const { return sources_[role]; }
  [[nodiscard]] source& operator[](std::size_t role) { return sources_[role]; }

  /// The columns for a table that numbers them as the roles are. Their factors follow them.
  [[nodiscard]] std::vector<csv_column> table_columns() const;

  /// Where the role's first factor is among those.
  [[nodiscard]] std::size_t first_factor(std::size_t role) const;

  /// The positions of the named columns that play no role.
  [[nodiscard]] std::vector<std::size_t> unread() const;

  /// Names those in a note. Throws `input_error` if one has a namesake that plays a role.
  void review_unread(const table_text& text, std::vector<std::string>& notes) const;

  /// Such as `submit=timestamp, duration=runtime:m`.
  [[nodiscard]] std::string described() const;

  /// The name of an unread column that the role's hints fit; empty if there is none.
  [[nodiscard]] std::string guess(std::size_t role) const;

  /// A `--map` for the role, ready for a shell. It names the role's column, or else the guess.
  [[nodiscard]] std::string flag(std::size_t role, std::string_view unit = "") const;

  /// The same, multiplied by the column `factor`.
  [[nodiscard]] std::string product_flag(std::size_t role, std::string_view factor) const;

 private:
  [[nodiscard]] bool is_read(std::size_t position) const;
  [[nodiscard]] std::string described(std::size_t role) const;

  std::vector<std::string> names_;
  std::span<const column_role> roles_;
  std::vector<source> sources_;
};

/// `word` as a shell takes it unchanged.
[[nodiscard]] std::string shell_argument(std::string_view word);

}  // namespace allot::runtime
