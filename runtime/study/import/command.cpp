#include "study/import/command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/core/cluster.hpp>
#include <filesystem>
#include <memory>

#include "formats/text_file.hpp"
#include "os/console.hpp"
#include "study/import/import_arguments.hpp"
#include "study/import/imported.hpp"
#include "study/import/trace.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

namespace fs = std::filesystem;

std::string read_input(const std::string& file) {
  return read_text(file == "-" ? "/dev/stdin" : file);
}

std::string input_name(const std::string& file) { return file == "-" ? "stdin" : file; }

void tell_summary(const imported& found) {
  for (const std::string& line : summary_lines(found)) tell(line);
}

[[noreturn]] void refuse_no_jobs(const imported& found, const trace_table& table) {
  tell_summary(found);
  const auto& causes = table.left_out.entries;
  const auto lacks_gpus = [](const tally::entry& entry) { return entry.cause.key == "no_gpu"; };
  std::string message = causes.empty() ? "there are no jobs below the header"
                                       : "no job had a GPU, ended and ran for more than 0 s";
  if (table.format == trace_format::sacct && std::ranges::any_of(causes, lacks_gpus)) {
    const std::string other = table.columns.guess(trace_role::gpus);
    message += "; Slurm records GPUs only with AccountingStorageTRES=gres/gpu, and --map " +
               (other.empty() ? "gpus=COLUMN lets another column, such as NNodes, stand for them"
                              : shell_argument("gpus=" + other) + " reads them from there");
  }
  throw input_error{table.cells.file(), 0, message};
}

imported read_inputs(const import_arguments& given, const import_plan& plan) {
  imported found{.max_min_runtime = plan.options.max_min_runtime, .replica = plan.replica};
  if (const std::optional<std::string>& file = plan.jobs_file) {
    const trace& history =
        found.history.emplace(read_trace(read_input(*file), input_name(*file), plan.options));
    if (history.jobs.empty()) refuse_no_jobs(found, history.table);
  }
  if (const std::optional<std::string>& file = plan.rates_file) {
    const request_rates& rates = found.rates.emplace(
        read_rates(read_input(*file), input_name(*file), plan.options.choices, plan.options.style));
    std::optional<std::string> service;
    if (given.service) service = printable(trimmed(*given.service));
    found.services = demand_for(rates, plan.replica, service,
                                found.history ? found.history->origin : std::nullopt);
  }
  return found;
}

/// Enough nodes for every service's peak, as the usual policies reserve it.
node_guess nodes_for_services(const imported& found) {
  const int size = std::max(1, usual_node_gpus / found.replica.gpus) * found.replica.gpus;
  int peak = 0;
  for (const service_demand& service : found.services) peak += service.curve.peak();
  return {
      .count = std::max(1, (peak + size - 1) / size),
      .gpus = size,
      .reasons = {fmt::format("The services' peaks add up to {}.", detail::counted(peak, "GPU"))}};
}

void infer_scenario(const import_arguments& given, imported& found) {
  if (found.history) {
    std::optional<slurm_shares> shares;
    if (given.shares) shares.emplace(read_input(*given.shares), input_name(*given.shares));
    found.budgets = guess_budgets(*found.history, shares);
    found.nodes = guess_cluster(*found.history);
  }
  if (!found.services.empty()) found.nodes.push_back(nodes_for_services(found));
}

/// Writes nothing if that would lose a file's contents, as it may have been edited.
void write_scenario(const import_arguments& given, const import_plan& plan, const fs::path& folder,
                    const imported& found) {
  std::vector<std::pair<fs::path, std::string>> files;
  if (found.history) files.emplace_back(folder / "jobs.csv", job_list_text(found.history->jobs));
  if (found.rates) files.emplace_back(folder / "demand.csv", demand_text(found.services));
  files.emplace_back(folder / "scenario.toml", scenario_text(found));
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure) throw input_error{folder, 0, "cannot make the folder: " + failure.message()};
  for (const auto& [file, text] : files) {
    check_writable(file);
    for (const auto& input : {plan.jobs_file, plan.rates_file, given.shares}) {
      if (!input || !fs::equivalent(*input, file, failure)) continue;
      throw input_error{file, 0, "the import reads this file; write the scenario elsewhere"};
    }
    if (given.force || !fs::exists(file, failure) || read_text(file) == text) continue;
    throw input_error{file, 0,
                      std::string{"it exists, and differs; --force replaces it"} +
                          (found.history ? "" : ", and --demand imports rates beside jobs")};
  }
  for (const auto& [file, text] : files) write_text(file, text);
}

void run_import(const import_arguments& given) {
  const import_plan plan = plan_import(given);
  imported found = read_inputs(given, plan);
  if (given.scenario) {
    infer_scenario(given, found);
    write_scenario(given, plan, *given.scenario, found);
  } else if (!given.json) {
    print(found.history ? job_list_text(found.history->jobs) : demand_text(found.services));
  }
  tell_summary(found);
  if (given.scenario) {
    tell(fmt::format("wrote {}; check it, then run: allot compare {} --report report.html",
                     (fs::path{*given.scenario} / "scenario.toml").string(),
                     shell_argument(*given.scenario)));
  }
  if (given.json) print(summary_json(found));
}

}  // namespace

void add_import_command(std::vector<command>& commands) {
  const auto given = std::make_shared<import_arguments>();
  commands.push_back(
      {"import",
       "Turn a job history into jobs.csv, or request rates into demand.csv",
       {std::string{sacct_command} + " > history.txt",
        "allot import history.txt --scenario last-month",
        "allot import jobs.log --map submit=created --map gpus=cards > jobs.csv",
        "allot import rates.json --replica-rate 12 > demand.csv"},
       {{"FILE", "",
         "The output of sacct or sacct --json, an SWF file, any CSV, or Prometheus JSON; - is "
         "stdin",
         &given->words, true},
        {"--scenario", "DIR", "Write it into this folder, with a scenario for allot compare",
         &given->scenario},
        {"--map", "NAME=COLUMN",
         "Read this from that column; COLUMN:m gives a unit, and A*B a product", &given->maps},
        {"--partition", "A,B", "Keep only the jobs of these", &given->partitions, false, ','},
        needing("--scenario",
                {"--shares", "FILE", "Take the shares from the output of sshare", &given->shares}),
        {"--max-min-runtime", "TIME", "Protect a job for its time limit, up to this; 8h by default",
         &given->max_min_runtime},
        {"--replica-rate", "N", "Read request rates, of which one replica serves N",
         &given->replica_rate},
        needing("--replica-rate",
                {"--gpus-per-replica", "N", "1 by default", &given->gpus_per_replica}),
        needing("--replica-rate",
                {"--service", "NAME", "Add up all the series as one service", &given->service}),
        needing("--replica-rate",
                {"--demand", "FILE", "Read the rates from here, beside the jobs", &given->demand}),
        {"--date-order", "dmy|mdy", "How to read 03/04/2026", &given->date_order},
        {"--decimal", ".|,", "The decimal mark, where 1,500 leaves it open", &given->decimal},
        needing("--scenario", {"--force", "", "Replace the files in the folder", &given->force}),
        {"--json", "", "Print the summary as JSON, instead of the CSV", &given->json}},
       [given] { return run_import(*given), 0; }});
}

}  // namespace allot::runtime
