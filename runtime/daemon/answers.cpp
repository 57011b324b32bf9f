#include "daemon/answers.hpp"

#include "daemon/words.hpp"
#include "formats/why.hpp"
#include "text/json.hpp"
#include "text/table.hpp"

namespace allot::runtime {
namespace {

std::string usage_table(const std::vector<account_usage>& accounts) {
  double all_used = 0;
  for (const account_usage& next : accounts) {
    if (next.depth == 0) all_used += next.used_gpu_hours.value_or(0);
  }
  std::vector<std::vector<std::string>> rows{{"Account", "Share", "Of use", "Used GPU-h",
                                              "Promised", "Cap", "Rank", "Running GPUs",
                                              "Waiting GPUs"}};
  for (const account_usage& next : accounts) {
    const std::string indent(2 * static_cast<std::size_t>(next.depth), ' ');
    rows.push_back({indent + next.account.substr(next.account.rfind('/') + 1),
                    as_percent(next.share),
                    all_used > 0 ? as_percent(next.used_gpu_hours.value_or(0) / all_used) : "-",
                    as_amount(next.used_gpu_hours), as_amount(next.promised_gpu_hours),
                    as_amount(next.cap_gpu_hours), as_count(next.rank), as_count(next.running_gpus),
                    as_count(next.waiting_gpus)});
  }
  return aligned(rows);
}

/// A clause as a sentence.
std::string as_sentence(std::string clause) {
  if (clause[0] >= 'a' && clause[0] <= 'z') clause[0] = static_cast<char>(clause[0] - 'a' + 'A');
  return clause.ends_with('?') ? clause : clause + ".";
}

}  // namespace

std::string usage_answer(const daemon_view& daemon, bool as_json) {
  const std::vector<account_usage> accounts = daemon.served.scheduler().usage();
  const duration window = daemon.config.setup.options.ledger.window;
  if (!as_json)
    return usage_table(accounts) + "\nUse is over the last " + to_string(window) + ".\n";
  json made{{"window_s", json_number(to_seconds(window))}, {"accounts", json::array()}};
  for (const account_usage& next : accounts) {
    made["accounts"].push_back({{"account", next.account},
                                {"share", json_number(next.share)},
                                {"used_gpu_hours", json_number(next.used_gpu_hours)},
                                {"promised_gpu_hours", json_number(next.promised_gpu_hours)},
                                {"cap_gpu_hours", json_number(next.cap_gpu_hours)},
                                {"rank", json_number(next.rank)},
                                {"running_gpus", next.running_gpus},
                                {"waiting_gpus", next.waiting_gpus},
                                {"waiting_jobs", next.waiting_jobs}});
  }
  return json_text(made);
}

std::string why_answer(const daemon_view& daemon, const job_entry& job, bool as_json) {
  why_report report{.job = daemon.served.label(job.id),
                    .at = wall_time(),
                    .state = job.state,
                    .account = job.account};
  report.clock = clock_time;
  report.name_of = [&daemon](job_id id) {
    const std::vector<service_program>& services = daemon.config.options.services;
    return id >= first_service_id ? services.at(id - first_service_id).name
                                  : daemon.served.label(id);
  };
  report.details.gpus = job.gpus;
  if (auto known = job.ended ? std::nullopt : daemon.served.scheduler().explain(job.id)) {
    report.details = *std::move(known);
    if (report.state.empty()) report.state = to_string(report.details.state);
  }
  const auto view = daemon.served.scheduler().view();
  for (const booking_record& next : view.bookings()) {
    if (next.id != report.details.booking) continue;
    report.booked = {next.account ? std::string{view.accounts().name(*next.account)} : "",
                     next.from, next.until};
  }
  std::string& summary = report.details.summary;
  if (!job.note.empty()) summary += (summary.empty() ? "" : " ") + as_sentence(job.note);
  return as_json ? why_json(report) : why_text(report);
}

}  // namespace allot::runtime
