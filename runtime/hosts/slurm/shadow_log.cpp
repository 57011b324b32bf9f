#include "hosts/slurm/shadow_log.hpp"

#include <fmt/core.h>

#include "daemon/words.hpp"
#include "hosts/slurm/task.hpp"
#include "os/console.hpp"
#include "text/json.hpp"
#include "text/table.hpp"

namespace allot::runtime::slurm {
namespace {

constexpr std::string_view all_rows = "SELECT * FROM slurm_shadow ORDER BY submitted, job";

json shadow_json(const sql_row& row) {
  return {{"label", label_of(row.number<job_id>("job"))},
          {"user", row.text("user")},
          {"account", text_or_null(row.text("account"))},
          {"gpus", row.number("gpus")},
          {"submitted_s", seconds_or_null(row.time("submitted"))},
          {"slurm_start_s", seconds_or_null(row.time("slurm_start"))},
          {"slurm_nodes", text_or_null(row.text("slurm_nodes"))},
          {"allot_start_s", seconds_or_null(row.time("allot_start"))},
          {"allot_nodes", text_or_null(row.text("allot_nodes"))},
          {"kept_waiting_for", text_or_null(row.text("kept_waiting"))},
          {"interrupted_s", seconds_or_null(row.time("interrupted"))},
          {"interrupted_for", text_or_null(row.text("cause"))},
          {"in_favour_of", text_or_null(row.text("in_favour_of"))}};
}

std::string start_text(const sql_row& row, const char* time, const char* nodes) {
  const std::optional<instant> at = row.time(time);
  if (!at) return "-";
  const duration waited = std::max(*at - row.time("submitted").value_or(*at), duration{});
  return fmt::format("after {} on {}", rough_length(waited), row.text(nodes));
}

std::string interruption_text(const sql_row& row) {
  const std::optional<instant> at = row.time("interrupted");
  if (!at) return "-";
  const std::string winner = row.text("in_favour_of");
  return fmt::format("at {}: {}{}", clock_time(*at), row.text("cause"),
                     winner.empty() ? "" : ", for " + winner);
}

std::string shadow_text(database& store) {
  // allot looks once a second, so smaller differences mean nothing.
  constexpr duration noise = std::chrono::seconds{5};
  std::vector<std::vector<std::string>> table{{"Job", "User", "Account", "GPUs", "Slurm started it",
                                               "allot would have", "And interrupted it"}};
  int sooner = 0;
  int later = 0;
  int interrupted = 0;
  store.run(all_rows, {}, [&](const sql_row& row) {
    const std::optional<instant> start = row.time("allot_start");
    const bool waits = !start && !row.text("kept_waiting").empty();
    sooner += start && *start + noise < row.time("slurm_start").value_or(never) ? 1 : 0;
    later += waits ? 1 : 0;
    interrupted += row.time("interrupted") ? 1 : 0;
    table.push_back({label_of(row.number<job_id>("job")), row.text("user"),
                     row.text("account").empty() ? "-" : row.text("account"), row.text("gpus"),
                     start_text(row, "slurm_start", "slurm_nodes"),
                     waits ? "kept it waiting: " + row.text("kept_waiting")
                           : start_text(row, "allot_start", "allot_nodes"),
                     interruption_text(row)});
  });
  return aligned(table, table.front().size()) +
         fmt::format(
             "\nJobs: {}. allot would have started {} sooner, kept {} waiting longer, and "
             "interrupted {}.\n",
             table.size() - 1, sooner, later, interrupted);
}

}  // namespace

shadow_log::shadow_log(const site_state& site, database& store) : site_{site}, store_{store} {
  store_.migrate("slurm_shadow", {R"(
    CREATE TABLE slurm_shadow (
      job INTEGER PRIMARY KEY, user TEXT, account TEXT, gpus INTEGER, submitted INTEGER,
      allot_start INTEGER, allot_nodes TEXT, slurm_start INTEGER, slurm_nodes TEXT,
      kept_waiting TEXT, interrupted INTEGER, cause TEXT, in_favour_of TEXT))"});
}

void shadow_log::compare(const pending_queue& queue, bool is_first_cycle) {
  const std::unique_ptr<any_scheduler> trial = site_.scheduler->copy();
  const facts view = trial->view();
  for (const decision& next : trial->decide(site_.now)) {
    const job_id id = next.run.job;
    if (next.is_replica()) continue;
    if (next.what == action::start) would_start(id, site_.now, next.gpus);
    if (next.what == action::preempt)
      would_interrupt(id, to_string(next.why), view.find(id)->interrupted.for_job);
  }
  std::map<job_id, cause> causes;
  for (const waiting_job& next : trial->waiting(false)) causes[next.job] = next.why;
  for (const claim_handle claim : view.claims(claim_kind::hand_over)) {
    const job_id id = view[view[claim].job].id;
    would_start(id, site_.now + site_.config.setup.options.time_slice.grace, view[claim].gpus);
    causes.erase(id);
  }
  for (const auto& [id, job] : site_.jobs) {
    const bool runs = site_.awaits_adoption(job) || (is_first_cycle && job.run);
    if (!runs || !site_.is_ours(*job.line)) continue;
    const std::string note = job.run ? "" : queue.note(id);
    slurm_started(id, *job.line, causes.contains(id) ? to_string(causes[id]) : note);
  }
}

bool shadow_log::note(job_id id, std::string_view sql, std::initializer_list<sql_value> values) {
  const job_line& line = *site_.jobs.at(id).line;
  store_.run(
      "INSERT OR IGNORE INTO slurm_shadow (job, user, account, gpus, submitted) "
      "VALUES (?, ?, ?, ?, ?)",
      {id, line.user, line.account, line.gpus, line.submitted});
  bool changed = false;
  store_.run(sql, values, [&](const sql_row& /*row*/) { changed = true; });
  return changed;
}

void shadow_log::would_start(job_id id, instant time, const block& gpus) {
  const std::string nodes = joined(site_.nodes.names_of(gpus));
  if (note(id,
           "UPDATE slurm_shadow SET allot_start = ?, allot_nodes = ? "
           "WHERE job = ? AND allot_start IS NULL AND slurm_start IS NULL RETURNING job",
           {time, nodes, id})) {
    tell(fmt::format("would start job {} on {}", label_of(id), nodes));
  }
}

void shadow_log::would_interrupt(job_id id, std::string_view cause, std::optional<job_id> winner) {
  std::string in_favour_of;
  if (winner)
    in_favour_of = *winner < first_service_id
                       ? "job " + label_of(*winner)
                       : site_.config.options.services.at(service_number(*winner)).name;
  if (note(id,
           "UPDATE slurm_shadow SET interrupted = ?, cause = ?, in_favour_of = ? "
           "WHERE job = ? AND interrupted IS NULL RETURNING job",
           {site_.now, cause, in_favour_of, id})) {
    tell(fmt::format("would interrupt job {}: {}", label_of(id), cause));
  }
}

void shadow_log::slurm_started(job_id id, const job_line& line, std::string_view cause) {
  const bool is_news = note(id,
                            "UPDATE slurm_shadow SET slurm_start = ?, slurm_nodes = ? "
                            "WHERE job = ? AND slurm_start IS NULL RETURNING job",
                            {line.start, joined(line.nodes), id});
  if (is_news && !cause.empty() &&
      note(id,
           "UPDATE slurm_shadow SET kept_waiting = ? "
           "WHERE job = ? AND allot_start IS NULL RETURNING job",
           {cause, id})) {
    tell(fmt::format("would keep job {} waiting: {}", label_of(id), cause));
  }
}

void shadow_log::prune() {
  const instant time = site_.now - site_.config.options.keep;
  if (time - forgotten_before_ < std::chrono::hours{1}) return;
  forgotten_before_ = time;
  store_.run(
      "DELETE FROM slurm_shadow WHERE slurm_start < ?1 OR "
      "(slurm_start IS NULL AND submitted < ?1)",
      {time});
}

std::string shadow_log::report(bool as_json) const {
  if (!as_json) return shadow_text(store_);
  return json_text({{"jobs", store_.select(all_rows, {}, shadow_json)}});
}

}  // namespace allot::runtime::slurm
