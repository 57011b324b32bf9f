#include "slurm/shadow_log.hpp"

#include <fmt/core.h>

#include "cli/command.hpp"
#include "control/words.hpp"
#include "report/json.hpp"
#include "report/table.hpp"
#include "slurm/task.hpp"

namespace allot::runtime::slurm {
namespace {

struct shadow_row {
  std::string label;
  std::string user;
  std::string account;
  std::int64_t gpus;
  std::optional<instant> submitted;
  std::optional<instant> allot_start;
  std::string allot_nodes;
  std::optional<instant> slurm_start;
  std::string slurm_nodes;
  std::string kept_waiting;
  std::optional<instant> interrupted;
  std::string cause;
  std::string in_favour_of;
};

std::string shadow_json(const std::vector<shadow_row>& rows) {
  const auto time = [](std::optional<instant> at) {
    return at ? json_number(to_seconds(*at)) : json{};
  };
  const auto text = [](const std::string& given) { return given.empty() ? json{} : json(given); };
  json made{{"jobs", json::array()}};
  for (const shadow_row& row : rows) {
    made["jobs"].push_back({{"label", row.label},
                            {"user", row.user},
                            {"account", text(row.account)},
                            {"gpus", row.gpus},
                            {"submitted_s", time(row.submitted)},
                            {"slurm_start_s", time(row.slurm_start)},
                            {"slurm_nodes", text(row.slurm_nodes)},
                            {"allot_start_s", time(row.allot_start)},
                            {"allot_nodes", text(row.allot_nodes)},
                            {"kept_waiting_for", text(row.kept_waiting)},
                            {"interrupted_s", time(row.interrupted)},
                            {"interrupted_for", text(row.cause)},
                            {"in_favour_of", text(row.in_favour_of)}});
  }
  return json_text(made);
}

std::string shadow_text(const std::vector<shadow_row>& rows) {
  // allot looks once a second, so smaller differences mean nothing.
  constexpr duration noise = std::chrono::seconds{5};
  std::vector<std::vector<std::string>> table{{"Job", "User", "Account", "GPUs", "Slurm started it",
                                               "allot would have", "And interrupted it"}};
  int sooner = 0;
  int later = 0;
  int interrupted = 0;
  for (const shadow_row& row : rows) {
    const auto start = [&](std::optional<instant> at, const std::string& nodes) {
      if (!at) return std::string{"-"};
      const duration waited = std::max(*at - row.submitted.value_or(*at), duration{});
      return fmt::format("after {} on {}", rough_length(waited), nodes);
    };
    const bool waits = !row.allot_start && !row.kept_waiting.empty();
    sooner += row.allot_start && *row.allot_start + noise < row.slurm_start.value_or(never) ? 1 : 0;
    later += waits ? 1 : 0;
    interrupted += row.interrupted ? 1 : 0;
    const std::string winner = row.in_favour_of.empty() ? "" : ", for " + row.in_favour_of;
    table.push_back(
        {row.label, row.user, row.account.empty() ? "-" : row.account, std::to_string(row.gpus),
         start(row.slurm_start, row.slurm_nodes),
         waits ? "kept it waiting: " + row.kept_waiting : start(row.allot_start, row.allot_nodes),
         row.interrupted
             ? fmt::format("at {}: {}{}", clock_time(*row.interrupted), row.cause, winner)
             : "-"});
  }
  return aligned(table, table.front().size()) +
         fmt::format(
             "\nJobs: {}. allot would have started {} sooner, kept {} waiting longer, and "
             "interrupted {}.\n",
             rows.size(), sooner, later, interrupted);
}

}  // namespace

shadow_log::shadow_log(database& store) : store_{store} {
  store_.migrate("slurm_shadow", {R"(
    CREATE TABLE slurm_shadow (
      job INTEGER PRIMARY KEY, user TEXT, account TEXT, gpus INTEGER, submitted INTEGER,
      allot_start INTEGER, allot_nodes TEXT, slurm_start INTEGER, slurm_nodes TEXT,
      kept_waiting TEXT, interrupted INTEGER, cause TEXT, in_favour_of TEXT))"});
}

bool shadow_log::note(job_id id, const job_line& line, std::string_view sql,
                      std::initializer_list<sql_value> values) {
  store_.run(
      "INSERT OR IGNORE INTO slurm_shadow (job, user, account, gpus, submitted) "
      "VALUES (?, ?, ?, ?, ?)",
      {id, line.user, line.account, line.gpus, line.submitted});
  bool changed = false;
  store_.run(sql, values, [&](const sql_row& /*row*/) { changed = true; });
  return changed;
}

void shadow_log::would_start(job_id id, const job_line& line, instant time,
                             const std::string& nodes) {
  if (note(id, line,
           "UPDATE slurm_shadow SET allot_start = ?, allot_nodes = ? "
           "WHERE job = ? AND allot_start IS NULL AND slurm_start IS NULL RETURNING job",
           {time, nodes, id})) {
    tell(fmt::format("would start job {} on {}", label_of(id), nodes));
  }
}

void shadow_log::would_interrupt(job_id id, const job_line& line, instant time,
                                 std::string_view cause, const std::string& in_favour_of) {
  if (note(id, line,
           "UPDATE slurm_shadow SET interrupted = ?, cause = ?, in_favour_of = ? "
           "WHERE job = ? AND interrupted IS NULL RETURNING job",
           {time, cause, in_favour_of, id})) {
    tell(fmt::format("would interrupt job {}: {}", label_of(id), cause));
  }
}

void shadow_log::slurm_started(job_id id, const job_line& line, const std::string& nodes,
                               std::string_view cause) {
  const bool is_news = note(id, line,
                            "UPDATE slurm_shadow SET slurm_start = ?, slurm_nodes = ? "
                            "WHERE job = ? AND slurm_start IS NULL RETURNING job",
                            {line.start, nodes, id});
  if (is_news && !cause.empty() &&
      note(id, line,
           "UPDATE slurm_shadow SET kept_waiting = ? "
           "WHERE job = ? AND allot_start IS NULL RETURNING job",
           {cause, id})) {
    tell(fmt::format("would keep job {} waiting: {}", label_of(id), cause));
  }
}

void shadow_log::forget_before(instant time) {
  if (time - forgotten_before_ < std::chrono::hours{1}) return;
  forgotten_before_ = time;
  store_.run(
      "DELETE FROM slurm_shadow WHERE slurm_start < ?1 OR "
      "(slurm_start IS NULL AND submitted < ?1)",
      {time});
}

std::string shadow_log::report(bool as_json) const {
  std::vector<shadow_row> rows;
  store_.run("SELECT * FROM slurm_shadow ORDER BY submitted, job", {}, [&](const sql_row& row) {
    rows.push_back({label_of(static_cast<job_id>(row.number(0))), row.text(1), row.text(2),
                    row.number(3), row.time(4), row.time(5), row.text(6), row.time(7), row.text(8),
                    row.text(9), row.time(10), row.text(11), row.text(12)});
  });
  return as_json ? shadow_json(rows) : shadow_text(rows);
}

}  // namespace allot::runtime::slurm
