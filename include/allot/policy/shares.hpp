#pragma once

#include <allot/parts/share_table.hpp>
#include <allot/policy.hpp>
#include <vector>

namespace allot {

/// Gives each account its share, and admits only jobs that name a leaf of the tree.
/// With no lines, any account is welcome and has weight 1 at its level.
struct shares {
  using roles = allot::roles<role::setup, role::terms, role::admission, role::booking_admission,
                             role::observer<event::account_added>>;
  using state = share_table;
  static constexpr snapshot_section section = not_saved;

  std::vector<budget> lines{};

  void set_up(auto& cycle) const {
    state_of<shares>(cycle) = share_table{lines, cycle.edit_accounts()};
  }

  static void observe(const event::account_added& what, state& own, const facts& view) {
    own.adopt(what.account, view.accounts());
  }

  static void complete(const auto& view, application& job) {
    const share_table& table = state_of<shares>(view);
    send_to_leaf(table, view.accounts(), job);
    if (const auto own = table.max_time_limit(job.account, view.accounts()))
      job.max_time_limit = own;
  }

  static status admit(const auto& view, const application& job) {
    return check(state_of<shares>(view), view.accounts(), job);
  }

  /// Any account of the tree may book, for all that are below it.
  static status admit_booking(const auto& view, const booking& wanted) {
    return check(state_of<shares>(view), view.accounts(), wanted);
  }

 private:
  /// Sends a job that names the parent of `/*` to its user's leaf.
  static void send_to_leaf(const share_table& table, const account_tree& tree, application& job);
  static status check(const share_table& table, const account_tree& tree, const application& job);
  static status check(const share_table& table, const account_tree& tree, const booking& wanted);

  [[nodiscard]] static bool is_leaf(const share_table& table, const account_tree& tree,
                                    account_id id) {
    return std::ranges::none_of(
        tree.children(id), [&](account_id child) { return table.open() || table.declared(child); });
  }

  [[nodiscard]] static std::string nearest(const share_table& table, const account_tree& tree,
                                           const application& job) {
    detail::buffer<std::string_view> names;
    for (std::size_t at = 1; at < tree.size(); ++at) {
      const auto id = static_cast<account_id>(at);
      const bool known = table.open() || table.declared(id);
      if (known && (table.per_user(id) || is_leaf(table, tree, id))) names.push_back(tree.name(id));
    }
    return detail::did_you_mean(job.account, names);
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void shares::send_to_leaf(const share_table& table, const account_tree& tree,
                                       application& job) {
  const std::optional<account_id> named = tree.find(job.account);
  if (job.user.empty() || job.user.find('/') != std::string_view::npos) return;
  if (named && table.per_user(*named)) {
    job.account.append("/").append(job.user);
  } else if (!named && job.account == "default" && table.per_user(account_id::root)) {
    job.account = job.user;
  }
}

ALLOT_COMMON status shares::check(const share_table& table, const account_tree& tree,
                                  const application& job) {
  const std::optional<account_id> named = tree.find(job.account);
  if (named && table.per_user(*named)) {
    return {error_code::invalid, detail::join({"the account ", detail::quote(job.account),
                                               " has a leaf for each user, so the job needs a user"
                                               " with no / in the name"})};
  }
  if (named && (table.open() ? !tree.children(*named).empty() : !is_leaf(table, tree, *named))) {
    return {error_code::invalid,
            detail::join({"a job names a leaf, but ", detail::quote(job.account),
                          " has accounts below it", nearest(table, tree, job)})};
  }
  if (table.open() || (named && table.declared(*named))) return {};
  const std::optional<account_id> parent = tree.find(account_tree::parent_path(job.account));
  const std::string_view leaf = std::string_view{job.account}.substr(job.account.rfind('/') + 1);
  if (parent && table.per_user(*parent) && leaf == job.user) return {};
  return {error_code::unknown, detail::join({"there is no account ", detail::quote(job.account),
                                             nearest(table, tree, job)})};
}
ALLOT_RARE status shares::check(const share_table& table, const account_tree& tree,
                                const booking& wanted) {
  if (wanted.account.empty() || table.open()) return {};
  const std::optional<account_id> parent = tree.find(account_tree::parent_path(wanted.account));
  const std::optional<account_id> named = tree.find(wanted.account);
  if ((named && table.declared(*named)) || (parent && table.per_user(*parent))) return {};
  detail::buffer<std::string_view> names;
  for (std::size_t at = 1; at < tree.size(); ++at) {
    if (table.declared(static_cast<account_id>(at)))
      names.push_back(tree.name(static_cast<account_id>(at)));
  }
  return {error_code::unknown, detail::join({"there is no account ", detail::quote(wanted.account),
                                             detail::did_you_mean(wanted.account, names)})};
}

#endif

}  // namespace allot
