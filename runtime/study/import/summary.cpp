#include <date/date.h>
#include <fmt/format.h>

#include "formats/workload.hpp"
#include "study/import/imported.hpp"
#include "text/json.hpp"
#include "text/table.hpp"

namespace allot::runtime {
namespace {

constexpr std::array format_keys{"sacct", "swf", "csv"};
constexpr std::array format_names{"the output of sacct", "the Standard Workload Format", "CSV"};

job_tally total_of(const trace& history, bool only_assumed) {
  job_tally total;
  for (const trace_job& job : history.jobs) {
    if (!only_assumed || !job.resumable) total.add(job.gpu_hours());
  }
  return total;
}

std::string total_text(job_tally total) {
  return fmt::format("{} with {} GPU-hours", so_many(total.jobs, "job"),
                     as_amount(total.gpu_hours));
}

std::string calendar_text(instant time) {
  return date::format("%F %T", date::sys_seconds{std::chrono::floor<std::chrono::seconds>(time)});
}

double unrounded_gpu_hours(const trace& history) {
  double total = 0;
  for (const trace_job& job : history.jobs) total += job.unrounded_gpus * to_hours(job.length);
  return total;
}

void add_tally(const tally& rows, std::string_view verb, std::vector<std::string>& lines) {
  for (const tally::entry& entry : rows.entries) {
    lines.push_back(fmt::format("{} {} {} ({}line {})", verb, so_many(entry.rows, "row"),
                                entry.cause.text, entry.rows > 1 ? "first on " : "",
                                entry.first_line));
  }
}

void add_history(const trace& history, bool for_scenario, std::vector<std::string>& lines) {
  const trace_table& table = history.table;
  lines.push_back(fmt::format("read {} as {}: {}", table.cells.file(),
                              format_names.at(index_of(table.format)), table.columns.described()));
  lines.insert(lines.end(), table.notes.begin(), table.notes.end());
  add_tally(table.left_out, "left out", lines);
  add_tally(history.changed, "changed", lines);
  if (history.jobs.empty()) return;
  const job_tally kept = total_of(history, false);
  lines.push_back("kept " + total_text(kept) +
                  (history.origin ? "; time 0 is " + calendar_text(*history.origin) : ""));
  if (const double real = unrounded_gpu_hours(history); real < kept.gpu_hours) {
    lines.push_back(fmt::format(
        "rounding up parts of GPUs inflates the total by {}, from {} to {} GPU-hours",
        as_percent(kept.gpu_hours / real - 1), as_amount(real), as_amount(kept.gpu_hours)));
  }
  if (const job_tally assumed = total_of(history, true); assumed.jobs > 0) {
    lines.push_back(fmt::format(
        "the trace does not say whether {} can checkpoint; {}", total_text(assumed),
        for_scenario ? "the scenario takes it that none can, and compare shows both ways"
                     : "a replay assumes so"));
  }
  job_tally unprotected;
  for (const trace_job& job : history.jobs) {
    const bool can_save = job.resumable.value_or(!for_scenario);
    if (!can_save && !job.time_limit && job.length > longest_min_runtime)
      unprotected.add(job.gpu_hours());
  }
  if (unprotected.jobs > 0) {
    lines.push_back(fmt::format(
        "fair-share may kill what runs for over {} with no time limit and no checkpoint: {}; "
        "--map time_limit=COLUMN gives limits",
        to_string(longest_min_runtime), total_text(unprotected)));
  }
}

json tally_json(const tally& rows) {
  json all = json::object();
  for (const tally::entry& entry : rows.entries) {
    all[std::string{entry.cause.key}] = {{"rows", entry.rows}, {"first_line", entry.first_line}};
  }
  return all;
}

}  // namespace

std::vector<std::string> summary_lines(const imported& found) {
  std::vector<std::string> lines;
  if (found.history) add_history(*found.history, !found.nodes.empty(), lines);
  if (found.rates) lines.insert(lines.end(), found.rates->notes.begin(), found.rates->notes.end());
  for (const service_demand& service : found.services) {
    lines.push_back(fmt::format(
        "{} needs {} at its peak and {:.1f} on average over {}; a static reservation of the peak "
        "idles {} of its time, or {} GPU-hours",
        service.name, so_many(static_cast<std::size_t>(service.curve.peak()), "GPU"),
        service.mean_gpus(), to_string(service.curve.repeat), as_percent(service.idle_share()),
        as_amount(service.idle_gpu_hours())));
  }
  for (const node_guess& group : found.nodes) {
    lines.push_back(fmt::format(
        "the scenario {} {} of {}. {}", &group == found.nodes.data() ? "has" : "also has",
        so_many(static_cast<std::size_t>(group.count), "node"),
        so_many(static_cast<std::size_t>(group.gpus), group.model.empty() ? "GPU" : group.model),
        fmt::join(group.reasons, " ")));
  }
  return lines;
}

std::string summary_json(const imported& found) {
  json all = json::object();
  std::vector<std::string> notes;
  if (found.history) {
    const trace& history = *found.history;
    const job_tally kept = total_of(history, false);
    const job_tally assumed = total_of(history, true);
    all = {{"format", format_keys.at(index_of(history.table.format))},
           {"jobs", kept.jobs},
           {"gpu_hours", json_number(kept.gpu_hours)},
           {"unrounded_gpu_hours", json_number(unrounded_gpu_hours(history))},
           {"assumed_resumable",
            {{"jobs", assumed.jobs}, {"gpu_hours", json_number(assumed.gpu_hours)}}},
           {"left_out", tally_json(history.table.left_out)},
           {"changed", tally_json(history.changed)}};
    notes = history.table.notes;
  }
  if (found.rates) notes.insert(notes.end(), found.rates->notes.begin(), found.rates->notes.end());
  for (const service_demand& service : found.services) {
    all["services"][service.name] = {{"peak_gpus", service.curve.peak()},
                                     {"mean_gpus", json_number(service.mean_gpus())},
                                     {"idle_share", json_number(service.idle_share())},
                                     {"idle_gpu_hours", json_number(service.idle_gpu_hours())}};
  }
  if (!found.nodes.empty()) all["cluster_gpus"] = found.cluster_gpus();
  all["notes"] = notes;
  return json_text(all);
}

}  // namespace allot::runtime
