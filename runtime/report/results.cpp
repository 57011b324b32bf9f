#include "report/results.hpp"

#include <algorithm>

#include "report/figure_list.hpp"
#include "report/json.hpp"

namespace allot::runtime {
namespace {

json to_json(const result& from) {
  json made{{"policy", from.policy}, {"end_s", json_number(to_seconds(from.schedule.end))}};
  for (const auto& figure : cluster_figures) {
    made[std::string{figure.key}] = json_number(figure.get(from.figures));
  }
  // Names are unique already, and an ordered object would search for each one.
  json::object_t accounts;
  for (const sim::account_figures& account : from.figures.accounts) {
    json own;
    for (const auto& figure : account_figures) {
      own[std::string{figure.key}] = json_number(figure.get(account));
    }
    accounts.emplace_back(account.account, std::move(own));
  }
  made["accounts"] = std::move(accounts);
  return made;
}

}  // namespace

std::string figures_table(std::span<const result> results, bool has_services) {
  std::vector<std::vector<std::string>> rows{{""}};
  for (const result& next : results) rows[0].push_back(next.policy);
  for (const auto& figure : cluster_figures) {
    const bool known = std::any_of(results.begin(), results.end(), [&](const result& next) {
      return figure.get(next.figures).has_value();
    });
    if (!known || figure.label.empty() || (figure.of_services && !has_services)) continue;
    rows.push_back({std::string{figure.label}});
    for (const result& next : results) rows.back().push_back(figure.show(figure.get(next.figures)));
  }
  return aligned(rows);
}

std::string accounts_table(std::span<const result> results) {
  struct line {
    const sim::account_figures* account;
    const std::string* policy;
  };
  std::vector<line> lines;
  bool charges_services = false;
  for (const result& next : results) {
    for (const sim::account_figures& account : next.figures.accounts) {
      lines.push_back({&account, &next.policy});
      charges_services |= account.service_gpu_hours > 0;
    }
  }
  if (lines.empty()) return "";
  std::stable_sort(lines.begin(), lines.end(), [](const line& left, const line& right) {
    return left.account->account < right.account->account;
  });

  std::vector<std::vector<std::string>> rows{{"Account"}};
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const std::string& name = lines[at].account->account;
    rows.push_back({at > 0 && lines[at - 1].account->account == name ? "" : name});
  }
  const auto add_column = [&](std::string_view label, const auto& cell) {
    rows[0].emplace_back(label);
    for (std::size_t at = 0; at < lines.size(); ++at) rows[at + 1].push_back(cell(lines[at]));
  };
  if (results.size() > 1) add_column("Policy", [](const line& next) { return *next.policy; });
  for (const auto& figure : account_figures) {
    if (figure.label.empty() || (figure.of_services && !charges_services)) continue;
    add_column(figure.label,
               [&](const line& next) { return figure.show(figure.get(*next.account)); });
  }
  std::string text =
      aligned(rows, results.size() > 1 ? 2 : 1) +
      "\nAmounts are GPU-hours. An account is owed its share while it asks for it; the "
      "rest is unclaimed.\n";
  if (const double spare = results.front().figures.unassigned_share; spare > 0) {
    text += "The budgets give " + as_percent(spare) + " of the cluster to no account.\n";
  }
  return text;
}

std::string result_json(const result& only) { return json_text(to_json(only)); }

std::string comparison_json(std::span<const result> results) {
  json made = json::object();
  for (const result& next : results) made[next.policy] = to_json(next);
  return json_text(made);
}

}  // namespace allot::runtime
