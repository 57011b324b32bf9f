#include "daemon/answers.hpp"

#include <set>

#include "daemon/words.hpp"
#include "formats/usage_json.hpp"
#include "formats/why.hpp"
#include "text/json.hpp"
#include "text/table.hpp"

namespace allot::runtime {
namespace {

/// Unfunded GPU-hours, with those of the accounts below. Empty if the host does not know them.
using unfunded_hours = std::optional<hours_by_account>;

std::optional<double> hours_of(const unfunded_hours& all, const std::string& account) {
  if (!all) return std::nullopt;
  return all->contains(account) ? all->at(account) : 0;
}

/// Also lists the accounts that the scheduler does not know, as after a restart with no budgets.
unfunded_hours add_up_unfunded(const unfunded_hours& own, std::vector<account_usage>& accounts) {
  if (!own) return std::nullopt;
  hours_by_account sums;
  for (const auto& [account, hours] : *own) {
    for (std::string_view path = account; !path.empty(); path = account_tree::parent_path(path)) {
      sums[std::string{path}] += hours;
    }
  }
  std::set<std::string> listed;
  for (const account_usage& next : accounts) listed.insert(next.account);
  for (const auto& [account, hours] : sums) {
    if (listed.contains(account)) continue;
    const auto parent =
        std::ranges::find(accounts, account_tree::parent_path(account), &account_usage::account);
    const bool on_top = parent == accounts.end();
    accounts.insert(on_top ? parent : parent + 1,
                    {.account = account, .depth = on_top ? 0 : parent->depth + 1});
  }
  return sums;
}

std::string usage_table(const std::vector<account_usage>& accounts, const unfunded_hours& free) {
  double all_used = 0;
  for (const account_usage& next : accounts) {
    if (next.depth == 0) all_used += next.used_gpu_hours.value_or(0);
  }
  std::vector<std::vector<std::string>> rows{{"Account", "Share", "Of use", "Used GPU-h",
                                              "Promised", "Cap", "Rank", "Running GPUs",
                                              "Waiting GPUs"}};
  if (free) rows.back().emplace_back("Unfunded GPU-h");
  for (const account_usage& next : accounts) {
    const std::string indent(2 * static_cast<std::size_t>(next.depth), ' ');
    rows.push_back({indent + next.account.substr(next.account.rfind('/') + 1),
                    as_percent(next.share),
                    all_used > 0 ? as_percent(next.used_gpu_hours.value_or(0) / all_used) : "-",
                    as_amount(next.used_gpu_hours), as_amount(next.promised_gpu_hours),
                    as_amount(next.cap_gpu_hours), as_count(next.rank), as_count(next.running_gpus),
                    as_count(next.waiting_gpus)});
    if (free) rows.back().push_back(as_amount(hours_of(free, next.account)));
  }
  return aligned(rows);
}

/// A clause as a sentence.
std::string as_sentence(std::string clause) {
  if (clause[0] >= 'a' && clause[0] <= 'z') clause[0] = static_cast<char>(clause[0] - 'a' + 'A');
  return clause.ends_with('?') ? clause : clause + ".";
}

}  // namespace

std::string usage_answer(const daemon_view& daemon, const unfunded_hours& unfunded, bool as_json) {
  std::vector<account_usage> accounts = daemon.served.scheduler().usage();
  const duration window = daemon.config.setup.options.ledger.window;
  const unfunded_hours free = add_up_unfunded(unfunded, accounts);
  if (!as_json)
    return usage_table(accounts, free) + "\nUse is over the last " + to_string(window) + ".\n";
  json made{{"window_s", json_number(to_seconds(window))}, {"accounts", json::array()}};
  for (const account_usage& next : accounts) {
    json& line = made["accounts"].emplace_back(usage_json(next));
    line["unfunded_gpu_hours"] = json_number(hours_of(free, next.account));
  }
  return json_text(made);
}

message why_answer(const daemon_view& daemon, const job_entry& job, foresight ahead, bool as_json) {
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
  if (job.on_hold) report.details.why = cause::held;
  outlook future{daemon.served.scheduler(), ahead};
  if (auto known = job.ended ? std::nullopt : future.explain(job.id)) {
    report.details = *std::move(known);
    report.not_before = future.not_before();
    if (report.state.empty()) report.state = to_string(report.details.state);
  }
  report.booked = booking_in_the_way_of(report.details, daemon.served.scheduler().view());
  std::string& summary = report.details.summary;
  if (!job.note.empty()) summary += (summary.empty() ? "" : " ") + as_sentence(job.note);
  if (as_json) return last_message(why_json(report));
  message answer = last_message(why_text(report));
  // Only the warnings say what has taken the GPUs out.
  if (report.details.why == cause::drain) answer.add("say", daemon.warnings);
  return answer;
}

}  // namespace allot::runtime
