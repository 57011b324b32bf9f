#include <fmt/core.h>

#include <set>
#include <utility>

#include "study/import/command.hpp"
#include "study/import/sacct_layout.hpp"
#include "study/import/trace_table.hpp"
#include "study/import/trace_values.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr row_cause step_of_job{"steps", "for steps of jobs"};
constexpr row_cause more_text{"continued_text", "with only more of the last column's text"};

/// Reads the rows of one output in turn.
class sacct_reader {
 public:
  sacct_reader(const table_text& text, trace_table& table)
      : text_{text},
        table_{table},
        layout_{text, table.columns},
        cluster_at_{text.find("cluster")} {
    if (!table.columns[trace_role::gpus].chosen) gres_at_ = text.find("allocgres");
  }

  void read() {
    for (record_reader reader = text_.rows(); text_.next_row(reader);) {
      if (!layout_.mend(reader, fields_)) {
        table_.left_out.add(more_text, reader.line());
        continue;
      }
      if (is_step()) {
        table_.left_out.add(step_of_job, reader.line());
        continue;
      }
      last_id_ = field(trace_role::id);
      // Before Slurm 20.11, a site could count GPUs in AllocGRES alone.
      if (gres_at_ != no_column && field(trace_role::gpus).find("gpu=") == std::string::npos &&
          !trimmed(fields_[gres_at_]).empty()) {
        fields_[table_.columns[trace_role::gpus].position] = fields_[gres_at_];
      }
      for (std::size_t role = 0; role < trace_roles.size(); ++role) {
        if (is_cut(role) && !trace_roles.at(role).is_extra) handle_cut(role, reader);
      }
      if (cluster_at_ != no_column) clusters_.emplace(trimmed(fields_[cluster_at_]));
      table_.cells.add_row(fields_, reader.line());
    }
    note_clusters(clusters_, table_);
  }

 private:
  [[nodiscard]] std::string_view field(std::size_t role) const {
    return table_.columns.has(role) ? trimmed(fields_[table_.columns[role].position]) : "";
  }

  /// A table of fixed width ends what does not fit with a `+`.
  [[nodiscard]] bool is_cut(std::size_t role) const {
    return !text_.form.column_starts.empty() && field(role).ends_with('+');
  }

  [[nodiscard]] bool is_step() const {
    const std::string_view id = field(trace_role::id);
    const std::size_t mark = id.find_first_not_of("0123456789_+");
    if (mark != 0 && mark < id.size() && (id[mark] == '.' || id[mark] == ',')) return true;
    // The id may be absent or cut, and a spreadsheet makes 41 of 41.0. But no step has an owner.
    const column_map& map = table_.columns;
    return (map.has(trace_role::user) || map.has(trace_role::partition)) &&
           field(trace_role::user).empty() && field(trace_role::partition).empty() &&
           (id.empty() || is_cut(trace_role::id) || id == last_id_);
  }

  void handle_cut(std::size_t role, const record_reader& reader) {
    const column_map& map = table_.columns;
    const std::string_view text = field(role);
    const std::string& name = text_.names[map[role].position];
    std::string_view& kept = fields_[map[role].position];
    const bool may_be_step = role == trace_role::id && text.find('[') == std::string_view::npos &&
                             !map.has(trace_role::user) && !map.has(trace_role::partition);
    if (role == trace_role::state || (role == trace_role::gpus && shows_all_gpus(text))) {
      kept = text.substr(0, text.find_last_of(",+", text.size() - 2));
    } else if (role == trace_role::time_limit) {
      // It is of ten days or more, and has lost its seconds, or it is Partition_Limit.
      kept = text[0] == 'P' ? "UNLIMITED" : text.substr(0, text.rfind(':'));
    } else if (role == trace_role::duration && map.has(trace_role::start) &&
               map.has(trace_role::end)) {
      kept = "";
    } else if (trace_roles.at(role).kind != column_role::holds::text || may_be_step) {
      throw reader.error(fmt::format("{}: {} was cut to fit its column; export it with sacct -P",
                                     name, in_quotes(text)));
    } else if (role != trace_role::id && !std::exchange(told_of_cut_.at(role), true)) {
      table_.notes.push_back(fmt::format(
          "{}:{}: {}: {} was cut to fit its column, so names that begin alike count as one; "
          "sacct -P cuts nothing",
          text_.file, reader.line(), name, in_quotes(text)));
    }
  }

  [[nodiscard]] static bool shows_all_gpus(std::string_view resources) {
    return resources.find(',', resources.find("gres/gpu=")) != std::string_view::npos;
  }

  const table_text& text_;
  trace_table& table_;
  sacct_layout layout_;
  std::size_t cluster_at_;
  std::size_t gres_at_ = no_column;
  std::set<std::string> clusters_;
  record fields_;
  std::string last_id_;
  std::array<bool, trace_roles.size()> told_of_cut_{};
};

}  // namespace

bool is_sacct(const table_text& text) {
  return text.count_of("alloctres reqtres allocgres") > 0 ||
         (text.count_of("jobid jobidraw") > 0 &&
          text.count_of("jobidraw elapsedraw alloccpus ncpus nnodes reqgres") > 0);
}

void assume_slurm_units(column_map& map) {
  // Its limits count minutes, and its clocks of two parts begin with them.
  if (!map[trace_role::time_limit].unit) map[trace_role::time_limit].unit = 60;
  if (!map[trace_role::memory].unit) map[trace_role::memory].unit = unit_bytes("MiB");
}

void note_clusters(const std::set<std::string>& clusters, trace_table& table) {
  if (clusters.size() < 2 || table.columns[trace_role::partition].chosen) return;
  table.clusters.assign(clusters.begin(), clusters.end());
  table.notes.push_back(fmt::format(
      "the clusters {} count as one; to select, add --map partition=Cluster --partition NAME",
      name_list(table.clusters)));
}

void add_sacct_rows(table_text text, trace_table& table) {
  column_map& map = table.columns;
  // Only a spreadsheet adds quotes, and in sacct's own output a name may begin with one.
  if (text.form.delimiter == "|" && !text.body.starts_with('"')) text.form.quoted = false;
  assume_slurm_units(map);
  if (!map.has(trace_role::id) && !map.has(trace_role::user) && !map.has(trace_role::partition)) {
    table.notes.emplace_back("without JobID, steps count as jobs; sacct -X prints no steps");
  }
  table.gpus_per_node =
      map[trace_role::gpus].position == text.find("reqgres") && !map[trace_role::gpus].is_product();
  if (table.gpus_per_node) {
    table.notes.emplace_back(map.has(trace_role::nodes)
                                 ? "ReqGRES counts for each of a job's nodes"
                                 : "ReqGRES counts one node's GPUs; export NNodes too, for all");
  }
  sacct_reader{text, table}.read();
}

std::vector<sacct_run> read_sacct_runs(std::string_view text, const std::string& name) {
  const trace_table table = read_trace_table(text, name, {}, {});
  trace_values values{table};
  std::vector<sacct_run> runs;
  for (std::size_t row = 0; row < table.cells.rows(); ++row) {
    const auto words = [&](std::size_t role) { return std::string{table.cells.cell(row, role)}; };
    const int gpus = values.resources(row).gpus;
    const std::optional<instant> start = values.time(row, trace_role::start);
    if (gpus == 0 || !start) continue;
    runs.push_back({words(trace_role::id), words(trace_role::account), words(trace_role::user),
                    words(trace_role::partition), gpus, *start, values.time(row, trace_role::end)});
  }
  return runs;
}

}  // namespace allot::runtime
