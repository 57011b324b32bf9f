#include "import/sacct_runs.hpp"

#include "import/trace_values.hpp"

namespace allot::runtime {

std::vector<sacct_run> read_sacct_runs(std::string_view text, const std::string& name) {
  const trace_table table = read_trace_table(text, name, {}, {});
  trace_values values{table};
  std::vector<sacct_run> runs;
  for (std::size_t row = 0; row < table.cells.rows(); ++row) {
    const auto words = [&](std::size_t role) { return std::string{table.cells.cell(row, role)}; };
    bool rounded = false;
    const int gpus = values.resources(row, rounded).gpus;
    const std::optional<instant> start = values.time(row, trace_role::start);
    if (gpus == 0 || !start) continue;
    runs.push_back({words(trace_role::id), words(trace_role::account), words(trace_role::user),
                    words(trace_role::partition), gpus, *start, values.time(row, trace_role::end)});
  }
  return runs;
}

}  // namespace allot::runtime
