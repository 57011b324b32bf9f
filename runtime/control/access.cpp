#include "control/access.hpp"

#include <unistd.h>

#include <algorithm>
#include <allot/parts/account_tree.hpp>

#include "control/process.hpp"
#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace allot::runtime {
namespace {

const budget_members* members_of(const std::string& budget, const serve_options& options) {
  for (const budget_members& next : options.members) {
    if (next.account == budget) return &next;
  }
  return nullptr;
}

bool is_member(const identity& who, const budget_members& members) {
  return std::count(members.users.begin(), members.users.end(), who.name) > 0 ||
         std::any_of(members.groups.begin(), members.groups.end(),
                     [&](const std::string& group) { return who.in_group(group); });
}

}  // namespace

bool is_admin(const identity& who, const serve_options& options) {
  return who.uid == 0 || who.uid == ::geteuid() ||
         std::any_of(options.admins.begin(), options.admins.end(), [&](const std::string& admin) {
           return admin.starts_with('@') ? who.in_group(admin.substr(1)) : admin == who.name;
         });
}

void check_may_spend(const identity& who, const std::string& account,
                     const std::vector<std::string>& budgets, const serve_options& options) {
  const auto declared = [&](const std::string& path) {
    return std::any_of(budgets.begin(), budgets.end(), [&](const std::string& budget) {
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
    const budget_members* members = members_of(declared(path) ? path : each_user, options);
    if (members == nullptr) continue;
    if (is_member(who, *members)) return;
    throw std::runtime_error{"the budget " + in_quotes(members->account) + " lists neither " +
                             who.name + " nor a group of theirs; give another --account"};
  }
}

identity user_of(const service_program& program) {
  if (program.user.empty()) return own_identity();
  const std::optional<identity> user = find_user(program.user);
  if (user && (::geteuid() == 0 || ::geteuid() == user->uid)) return *user;
  throw input_error{"the service " + in_quotes(program.name) + " cannot run as " +
                    in_quotes(program.user) +
                    (user ? ", since the daemon is not root" : ": there is no such user")};
}

std::vector<std::string> environment_of(const service_program& program, const identity& user) {
  std::vector<std::string> all = own_environment();
  if (user.uid != ::geteuid()) {
    // Root's variables may hold secrets.
    std::erase_if(all, [](const std::string& next) {
      return !next.starts_with("PATH=") && !next.starts_with("LANG=") &&
             !next.starts_with("LD_LIBRARY_PATH=");
    });
    all.insert(all.end(), {"HOME=" + user.home, "USER=" + user.name, "LOGNAME=" + user.name});
  }
  for (const std::string_view next : program.env) {
    set_variable(all, next.substr(0, next.find('=')), next.substr(next.find('=') + 1));
  }
  return all;
}

}  // namespace allot::runtime
