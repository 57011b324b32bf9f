#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "study/import/trace_roles.hpp"

namespace allot::runtime {

/// Why rows were left out or changed.
struct row_cause {
  /// Its name in JSON.
  std::string_view key;
  /// Completes "3 rows ...".
  std::string_view text;
};

/// Counts rows by cause, in the order in which the causes first came up.
struct tally {
  struct entry {
    row_cause cause;
    std::size_t rows = 0;
    std::size_t first_line = 0;
  };

  std::vector<entry> entries{};

  void add(const row_cause& cause, std::size_t line) {
    auto known = std::ranges::find(entries, cause.key, [](entry& next) { return next.cause.key; });
    if (known == entries.end()) known = entries.insert(known, {cause, 0, line});
    ++known->rows;
    known->first_line = std::min(known->first_line, line);
  }
};

enum class trace_format { sacct, swf, csv };

/// The command that prints all that an import can use.
inline constexpr std::string_view sacct_command =
    "TZ=UTC sacct -a -X -D -P -S now-30days -E now -o "
    "JobID,Account,User,Partition,Submit,Eligible,Start,End,Elapsed,Timelimit,State,AllocTRES,"
    "AdminComment";

/// A job trace of any format as text cells, in the columns of `trace_role`.
struct trace_table {
  trace_table(trace_format read_as, const table_text& text, const column_map& map,
              conventions style)
      : format{read_as}, columns{map}, cells{text, map.table_columns(), style} {}

  trace_format format;
  column_map columns;
  csv_table cells;
  /// The size of the cluster, where the file gives it.
  std::optional<int> stated_gpus{};
  /// When its times count from, since 1970, where the file gives that.
  std::optional<instant> stated_start{};
  /// Those that count as one, if there are several.
  std::vector<std::string> clusters{};
  /// Whether the column of GPUs counts those of one node.
  bool gpus_per_node = false;
  tally left_out{};
  std::vector<std::string> notes{};
};

/// Detects the format of `text` and reads it. Throws `input_error`, which calls the text `file`.
[[nodiscard]] trace_table read_trace_table(std::string_view text, const std::string& file,
                                           std::span<const column_choice> choices,
                                           conventions style);

/// Whether `text` is JSON and no table.
[[nodiscard]] bool looks_like_json(std::string_view text);

/// Whether the header is one that Slurm's `sacct` prints.
[[nodiscard]] bool is_sacct(const table_text& text);

/// Adds the rows of jobs, and counts those of their steps. Throws `input_error`.
void add_sacct_rows(table_text text, trace_table& table);

/// The output of `sacct --json`, with the columns that sacct would print. Throws `input_error`.
[[nodiscard]] trace_table read_sacct_json(std::string_view text, const std::string& file,
                                          std::span<const column_choice> choices);

/// What sacct's two forms share.
void assume_slurm_units(column_map& map);
void note_clusters(const std::set<std::string>& clusters, trace_table& table);

/// The name of a column that counts each job's workers or nodes, if the column of GPUs, or the
/// guess at it, may count those of only one of them. Else empty.
[[nodiscard]] std::string multiplier_of_gpus(const table_text& text, const column_map& map);

/// Tells of a product of columns that seems to be missing, or to be wrong.
void review_products(const table_text& text, trace_table& table);

/// The Standard Workload Format has comments that begin with `;`, then 18 numbers a line.
[[nodiscard]] bool looks_like_swf(std::string_view text, std::string_view file);

/// Processors stand for GPUs, and groups for accounts. Throws `input_error`.
[[nodiscard]] trace_table read_swf(std::string_view text, const std::string& file,
                                   std::span<const column_choice> choices);

}  // namespace allot::runtime
