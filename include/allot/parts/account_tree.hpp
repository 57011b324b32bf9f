#pragma once

#include <allot/core/error.hpp>
#include <allot/core/ids.hpp>
#include <allot/detail/name_table.hpp>
#include <allot/detail/slab.hpp>
#include <allot/detail/text.hpp>
#include <optional>
#include <string_view>

namespace allot {

inline constexpr int max_account_depth = 16;

/// Accounts named by path, such as `language/pretrain`. A parent's id is below its children's.
class account_tree {
 public:
  account_tree() { entries_.ensure(names_.intern("")); }

  /// Whether `path` can name an account.
  static status check(std::string_view path);

  /// The path of the parent; empty at the top level.
  [[nodiscard]] static std::string_view parent_path(std::string_view path) {
    const std::size_t slash = path.rfind('/');
    return path.substr(0, slash == std::string_view::npos ? 0 : slash);
  }

  /// The account at `path`, made with its ancestors if need be.
  account_id add(std::string_view path) {
    const std::optional<account_id> known = find(path);
    return known ? *known : create(path);
  }

  [[nodiscard]] std::optional<account_id> find(std::string_view path) const {
    return names_.find(path);
  }

  /// The number of accounts, the root included.
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] const std::string& name(account_id id) const { return names_[id]; }
  [[nodiscard]] account_id parent(account_id id) const { return entries_[id].parent; }
  [[nodiscard]] int depth(account_id id) const { return entries_[id].depth; }
  [[nodiscard]] std::span<const account_id> children(account_id id) const {
    return entries_[id].children;
  }

  /// Whether `id` is `ancestor` or lies below it.
  [[nodiscard]] bool within(account_id id, account_id ancestor) const {
    while (id > ancestor) id = parent(id);
    return id == ancestor;
  }

  /// Calls `visit` on `id` and on each ancestor, the root last.
  void climb(account_id id, auto visit) const {
    for (; id != account_id::root; id = parent(id)) visit(id);
    visit(account_id::root);
  }

 private:
  struct entry {
    account_id parent = account_id::root;
    int depth = 0;
    detail::buffer<account_id> children;
  };

  account_id create(std::string_view path);

  detail::name_table<account_id> names_;
  detail::table<account_id, entry> entries_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON status account_tree::check(std::string_view path) {
  if (path.empty() || path.front() == '/' || path.back() == '/' ||
      path.find("//") != std::string_view::npos) {
    return {error_code::invalid,
            detail::join({"the account ", detail::quote(path),
                          " has an empty part; write it like \"language/pretrain\""})};
  }
  if (std::count(path.begin(), path.end(), '/') >= max_account_depth) {
    return {error_code::invalid,
            detail::join({"the account ", detail::quote(path), " has over 16 levels"})};
  }
  return {};
}

ALLOT_RARE account_id account_tree::create(std::string_view path) {
  const account_id above = add(parent_path(path));
  const account_id added = names_.intern(path);
  const int level = depth(above) + 1;
  entries_.ensure(added) = {above, level, {}};
  entries_[above].children.push_back(added);
  return added;
}
#endif

}  // namespace allot
