#include "study/report/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/core/gpu_list.hpp>

#include "formats/csv_table.hpp"
#include "study/report/ranking.hpp"
#include "study/report/summary.hpp"
#include "study/report/term_history.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

std::string swept_value(const column_result& column, std::size_t which) {
  return which < column.settings.size() ? column.settings[which].value : "";
}

std::string policy_text(const column_result& column) {
  return column.settings.empty() ? column.name() : column.policy;
}

std::string wrapped_paragraph(std::string text) {
  constexpr std::size_t width = 100;
  for (std::size_t line = 0; text.size() - line > width;) {
    std::size_t space = text.rfind(' ', line + width);
    if (space == std::string::npos || space < line) space = text.find(' ', line + width);
    if (space == std::string::npos) break;
    text[space] = '\n';
    line = space + 1;
  }
  return text + "\n";
}

std::string accounts_table(const comparison& done) {
  struct line {
    const sim::account_figures* account;
    const column_result* column;
  };
  std::vector<line> lines;
  bool charges_services = false;
  for (const column_result& column : done.columns) {
    for (const sim::account_figures& account : column.figures.accounts) {
      lines.push_back({&account, &column});
      charges_services |= account.service_gpu_hours > 0;
    }
  }
  if (lines.empty()) return "";
  std::ranges::stable_sort(lines, {}, [](const line& next) { return next.account->account; });

  std::vector<std::vector<std::string>> rows{{"Account"}};
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const std::string& name = lines[at].account->account;
    rows.push_back({at > 0 && lines[at - 1].account->account == name ? "" : name});
  }
  const auto add_column = [&](std::string_view label, const auto& cell) {
    rows[0].emplace_back(label);
    for (std::size_t at = 0; at < lines.size(); ++at) rows[at + 1].push_back(cell(lines[at]));
  };
  if (done.columns.size() > 1) {
    add_column("Policy", [](const line& next) { return policy_text(*next.column); });
  }
  const std::vector<setting>& swept = done.columns[0].settings;
  for (std::size_t at = 0; at < swept.size(); ++at) {
    add_column(swept[at].key, [at](const line& next) { return swept_value(*next.column, at); });
  }
  const std::size_t left_columns = rows[0].size();
  for (const auto& figure : account_figures) {
    if (figure.label.empty() || (figure.of_services && !charges_services)) continue;
    add_column(figure.label, [&](const line& next) {
      return figure.show(figure.of(*next.account, *next.column));
    });
  }
  std::string text =
      aligned(rows, left_columns) +
      "\nAmounts are GPU-hours. An account is owed its share while it asks for it; the "
      "rest is unclaimed.\n";
  if (const double spare = done.columns[0].figures.unassigned_share; spare > 0) {
    text += "The budgets give " + as_percent(spare) + " of the cluster to no account.\n";
  }
  return text;
}

/// Calls `visit(name, account, run)` on each row of a schedule. A rejected job has no run.
void each_row(const workload& load, const sim::schedule& done, auto visit) {
  const term_history terms{load, done};
  for (const sim::row& run : done.runs)
    visit(load.jobs[run.owner].name, terms.of(run).account, &run);
  for (const sim::row& stretch : done.service_rows) {
    const sim::traffic& service = load.services[stretch.owner];
    visit(service.service, service.account, &stretch);
  }
  for (const sim::rejection& refused : done.rejections) {
    const task& job = load.jobs[refused.job];
    visit(job.name, job.request.account, nullptr);
  }
}

}  // namespace

std::string figures_table(const comparison& done) {
  std::vector<std::vector<std::string>> rows;
  const auto add_row = [&](std::string_view label, const auto& cell) {
    rows.push_back({std::string{label}});
    for (const column_result& column : done.columns) rows.back().push_back(cell(column));
  };
  add_row("", [](const column_result& column) { return column.policy; });
  const std::vector<setting>& swept = done.columns[0].settings;
  for (std::size_t at = 0; at < swept.size(); ++at) {
    add_row(swept[at].key, [at](const column_result& column) { return swept_value(column, at); });
  }
  if (std::ranges::any_of(done.columns, &column_result::all_checkpoint)) {
    add_row("Jobs checkpoint", [](const column_result& column) {
      return column.all_checkpoint ? "if all did" : "as they are";
    });
  }
  const column_result& fullest = fullest_replay(done);
  const auto ran_the_same = [&](const column_result& column) {
    return column.work.is_same_as(fullest.work);
  };
  if (!std::ranges::all_of(done.columns, ran_the_same)) {
    add_row("Ran the same work",
            [&](const auto& column) { return ran_the_same(column) ? "yes" : "no"; });
  }
  for (const auto& figure : cluster_figures) {
    if (!is_worth_showing(figure, done)) continue;
    add_row(figure.label, [&](const column_result& column) {
      return figure.show(figure.of(column.figures, column));
    });
  }
  return aligned(rows);
}

std::string comparison_text(const comparison& done) {
  std::string text = figures_table(done) + "\n" + accounts_table(done);
  const auto add = [&text](const std::vector<std::string>& paragraphs) {
    for (const std::string& next : paragraphs) text += "\n" + wrapped_paragraph(printable(next));
  };
  if (done.columns.size() > 1) {
    const summary told = summary_of(done);
    add(told.headline);
    add(told.unranked);
  }
  add(caveats(done));
  return text;
}

json column_json(const column_result& from) {
  json made{{"policy", from.policy}};
  for (const setting& next : from.settings) made["settings"][next.key] = next.value;
  made["end_s"] = json_number(to_seconds(from.end));
  for (const auto& figure : cluster_figures) {
    made[std::string{figure.key}] = json_number(figure.of(from.figures, from));
  }
  const auto& [assumed, interrupted] = from.resumable;
  made["assumed_resumable"] =
      from.is_observed() ? json{}
                         : json{{"jobs", assumed.jobs},
                                {"gpu_hours", json_number(assumed.gpu_hours)},
                                {"interrupted_jobs", interrupted.jobs},
                                {"interrupted_gpu_hours", json_number(interrupted.gpu_hours)}};
  for (std::size_t at = 0; from.is_observed() && at < outcome_names.size(); ++at) {
    made["outcomes"][std::string{outcome_names.at(at)}] = from.outcome_counts.at(at);
  }
  // Names are unique already, and an ordered object would search for each one.
  json::object_t accounts;
  for (const sim::account_figures& account : from.figures.accounts) {
    json own;
    for (const auto& figure : account_figures) {
      own[std::string{figure.key}] = json_number(figure.of(account, from));
    }
    accounts.emplace_back(account.account, std::move(own));
  }
  made["accounts"] = std::move(accounts);
  return made;
}

std::string comparison_json(const comparison& done) {
  json made = json::object();
  for (const column_result& column : done.columns) made[column.name()] = column_json(column);
  return json_text(made);
}

std::string schedule_csv(const cluster& machines, const workload& load, const sim::schedule& done) {
  // Without changes, the job list gives each run's account.
  const bool with_accounts = !load.changes.empty();
  const auto line_end = [with_accounts](std::string_view account) {
    return with_accounts ? "," + csv_field(account) + "\n" : "\n";
  };
  std::string text = "job,start,funded,notice,end,gpus,outcome" + line_end("account");
  each_row(load, done, [&](std::string_view name, std::string_view account, const sim::row* run) {
    text += csv_field(name);
    text += run == nullptr ? ",,,,,,rejected"
                           : fmt::format(",{},{},{},{},{},{}", csv_seconds(run->start),
                                         csv_seconds(run->funded), csv_seconds(run->notice),
                                         csv_seconds(run->end), gpu_list(machines, done.gpus(*run)),
                                         to_string(run->outcome));
    text += line_end(account);
  });
  return text;
}

json schedule_json(const cluster& machines, const workload& load, const sim::schedule& done) {
  json rows = json::array();
  each_row(load, done, [&](std::string_view name, std::string_view account, const sim::row* run) {
    const auto time = [run](instant sim::row::*which) {
      return seconds_or_null(run != nullptr ? run->*which : never);
    };
    rows.push_back({{"job", name},
                    {"account", account},
                    {"start_s", time(&sim::row::start)},
                    {"funded_s", time(&sim::row::funded)},
                    {"notice_s", time(&sim::row::notice)},
                    {"end_s", time(&sim::row::end)},
                    {"gpus", gpu_numbers(machines, run != nullptr ? done.gpus(*run) : block{})},
                    {"outcome", run != nullptr ? to_string(run->outcome) : "rejected"}});
  });
  return rows;
}

}  // namespace allot::runtime
