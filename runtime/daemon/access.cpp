#include "daemon/access.hpp"

#include <unistd.h>

#include <algorithm>
#include <allot/parts/account_tree.hpp>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

bool is_member(const identity& who, const budget_members& members) {
  return std::ranges::count(members.users, who.name) > 0 ||
         std::ranges::any_of(members.groups,
                             [&](const std::string& group) { return who.in_group(group); });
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
  const auto declared = [&](const std::string& path) {
    return std::ranges::any_of(budgets, [&](const std::string& budget) {
      return budget == path || budget.starts_with(path + "/");
    });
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
    if (members == options.members.end()) continue;
    if (is_member(who, *members)) return;
    throw std::runtime_error{"the budget " + in_quotes(members->account) + " lists neither " +
                             who.name + " nor a group of theirs; give another --account"};
  }
}

}  // namespace allot::runtime
