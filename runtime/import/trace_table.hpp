#pragma once

#include <optional>
#include <string>
#include <vector>

#include "import/tally.hpp"
#include "import/trace_roles.hpp"

namespace allot::runtime {

enum class trace_format { sacct, swf, csv };

/// The command that prints all that an import can use.
inline constexpr std::string_view sacct_command =
    "TZ=UTC sacct -a -X -D -P -S now-30days -E now -o "
    "JobID,Account,User,Partition,Submit,Eligible,Start,End,Elapsed,Timelimit,State,AllocTRES";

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

}  // namespace allot::runtime
