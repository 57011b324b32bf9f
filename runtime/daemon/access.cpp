#include "daemon/access.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <allot/parts/account_tree.hpp>

#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

bool is_member(const identity& who, const budget_members& members) {
  return std::ranges::count(members.users, who.name) > 0 ||
         std::ranges::any_of(members.groups,
                             [&](const std::string& group) { return who.in_group(group); });
}

bool has_accounts_below(const std::string& path, const std::vector<std::string>& budgets) {
  return std::ranges::any_of(
      budgets, [&](const std::string& budget) { return budget.starts_with(path + "/"); });
}

/// The list that keeps `who` from spending `account`, if one does.
const budget_members* barring_list(const identity& who, const std::string& account,
                                   const std::vector<std::string>& budgets,
                                   const serve_options& options) {
  const auto declared = [&](const std::string& path) {
    return std::ranges::count(budgets, path) > 0 || has_accounts_below(path, budgets);
  };
  // A job that names the parent of `/*` goes to its user's leaf.
  std::string path = account;
  if (declared(account + "/*")) path += "/" + who.name;
  if (account == "default" && !declared(account) && declared("*")) path = who.name;

  for (std::string parent; !path.empty(); path = parent) {
    parent = account_tree::parent_path(path);
    const std::string each_user = parent.empty() ? "*" : parent + "/*";
    const auto members = std::ranges::find(options.members, declared(path) ? path : each_user,
                                           &budget_members::account);
    if (members != options.members.end()) return is_member(who, *members) ? nullptr : &*members;
  }
  return nullptr;
}

/// Each leaf, and the parent of each `/*`. A `*` at the top gives `own`.
std::vector<std::string> nameable_accounts(const std::vector<std::string>& budgets,
                                           const std::string& own) {
  std::vector<std::string> names;
  for (std::string name : budgets) {
    if (name == "*") name = own;
    if (has_accounts_below(name, budgets)) continue;
    if (name.ends_with("/*")) name = std::string{account_tree::parent_path(name)};
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

std::vector<std::string> spendable_accounts(const identity& who,
                                            const std::vector<std::string>& budgets,
                                            const serve_options& options) {
  const std::vector<std::string> all = nameable_accounts(budgets, who.name);
  std::vector<std::string> own;
  for (const std::string& account : all) {
    // Where the user's own leaf has a line, its parent is only another name for it.
    if (std::ranges::count(all, account + "/" + who.name) > 0) continue;
    if (barring_list(who, account, budgets, options) == nullptr) own.push_back(account);
  }
  return own;
}

/// The end of a message.
std::string choices_text(const std::vector<std::string>& accounts) {
  if (accounts.empty()) return "; ask an administrator for a budget";
  const auto shown = std::min<std::ptrdiff_t>(std::ssize(accounts), 12);
  return fmt::format("; give --account {}{}{}", accounts.size() > 1 ? "one of " : "",
                     fmt::join(accounts.begin(), accounts.begin() + shown, ", "),
                     shown < std::ssize(accounts) ? ", ..." : "");
}

}  // namespace

bool is_admin(const identity& who, const serve_options& options) {
  return who.uid == 0 || who.uid == ::geteuid() ||
         std::ranges::any_of(options.admins, [&](const std::string& admin) {
           return admin.starts_with('@') ? who.in_group(admin.substr(1)) : admin == who.name;
         });
}

void check_may_spend(const identity& who, const std::string& account,
                     const std::vector<std::string>& budgets, const serve_options& options) {
  if (const budget_members* members = barring_list(who, account, budgets, options)) {
    throw std::runtime_error{"the budget " + in_quotes(members->account) + " lists neither " +
                             who.name + " nor a group of theirs" +
                             choices_text(spendable_accounts(who, budgets, options))};
  }
}

std::string default_account(const identity& who, const serve_config& config) {
  const std::vector<std::string> budgets = config.budget_names();
  const std::string& configured = config.options.default_account;
  if (!configured.empty() && barring_list(who, configured, budgets, config.options) == nullptr) {
    return configured;
  }
  if (budgets.empty()) return who.name;
  const std::vector<std::string> own = spendable_accounts(who, budgets, config.options);
  if (std::ranges::count(own, who.name) > 0) return who.name;
  return own.size() == 1 ? own.front() : who.name;
}

void check_default_account(const serve_config& config, const std::string& file, std::size_t line) {
  const std::string& account = config.options.default_account;
  if (account.empty()) return;
  if (const status valid = account_tree::check(account); !valid) {
    throw input_error{file, line, "default_account: " + valid.message};
  }
  const std::vector<std::string> named = nameable_accounts(config.budget_names(), "default");
  if (named.empty() || std::ranges::count(named, account) > 0) return;
  throw input_error{file, line,
                    "default_account is " + in_quotes(account) + ", which is no leaf of [budgets]" +
                        detail::did_you_mean(account, named)};
}

std::string without_advice(const std::string& refusal) {
  return refusal.substr(0, refusal.rfind("; did you mean "));
}

std::string with_own_advice(const std::string& refusal, const identity& who,
                            const std::string& account, const serve_config& config) {
  const std::vector<std::string> budgets = config.budget_names();
  if (budgets.empty() || refusal.find(detail::quote(account)) == std::string::npos) return refusal;
  const std::vector<std::string> own = spendable_accounts(who, budgets, config.options);
  // A cap's refusal names an account too, and one that is in order.
  if (std::ranges::count(own, account) > 0) return without_advice(refusal);
  if (account == who.name) {
    return (own.size() > 1 ? who.name + " may spend several budgets" : without_advice(refusal)) +
           choices_text(own);
  }
  const std::string near = detail::did_you_mean(account, own);
  return without_advice(refusal) + (near.empty() ? choices_text(own) : near);
}

}  // namespace allot::runtime
