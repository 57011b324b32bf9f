#pragma once

#include <allot/core/error.hpp>
#include <allot/core/time.hpp>
#include <allot/parts/account_tree.hpp>
#include <optional>
#include <span>
#include <string>

namespace allot {

/// A share of the whole cluster's GPU time. Write `35_percent`.
struct percent {
  double value = 0;
};

inline namespace literals {

[[nodiscard]] constexpr percent operator""_percent(unsigned long long value) {
  return {static_cast<double>(value)};
}

[[nodiscard]] constexpr percent operator""_percent(long double value) {
  return {static_cast<double>(value)};
}

}  // namespace literals

/// A percentage of the cluster, or a weight that splits what percentages leave of the parent.
struct share {
  constexpr share(double weight = 1) : value{weight} {}                   // NOLINT(*-explicit-*)
  constexpr share(percent part) : value{part.value}, is_percent{true} {}  // NOLINT(*-explicit-*)

  double value;
  bool is_percent = false;
};

/// One line of a budget. An `account` that ends in `/*` stands for a leaf for each user.
struct budget {
  std::string account{};
  allot::share share{};
  /// A hard limit on funded GPU-hours in one window.
  std::optional<double> cap_gpu_hours{};
  /// Takes the place of the contract's, here and below.
  std::optional<duration> max_time_limit{};
};

/// Turns budget lines into each account's share of the whole cluster.
class share_table {
 public:
  share_table();

  /// Adds the listed accounts to `tree`. Throws `config_error` if the lines do not add up.
  share_table(std::span<const budget> lines, account_tree& tree);

  /// Gives a share to an account that no line lists: its parent's share for each user, weight 1 if
  /// there are no budgets at all, and otherwise 0.
  void adopt(account_id id, const account_tree& tree);

  /// From 0 to 1.
  [[nodiscard]] double of(account_id id) const {
    const entry& own = entries_[id];
    if (own.part.is_percent) return own.part.value / 100;
    const entry& parent = entries_[own.parent];
    const double rest = of(own.parent) - parent.fixed_sum / 100;
    return own.part.value > 0 && rest > rounding ? rest * own.part.value / parent.weight_sum : 0;
  }

  /// Its weight, if it and all its siblings have one and that gives it a share. A new sibling
  /// leaves their ratios as they are.
  [[nodiscard]] std::optional<double> weight(account_id id) const {
    const entry& own = entries_[id];
    if (entries_[own.parent].fixed_children > 0 || own.part.value == 0 ||
        (own.parent != account_id::root && of(own.parent) <= rounding))
      return std::nullopt;
    return own.part.value;
  }

  /// The part of an account's share that it gives to none of its children.
  [[nodiscard]] double unassigned(account_id id) const {
    const entry& own = entries_[id];
    const double rest = of(id) - own.fixed_sum / 100;
    const bool inner = own.fixed_children + own.weighted_children > 0;
    return inner && own.weight_sum == 0 && rest > rounding ? rest : 0;
  }

  [[nodiscard]] const std::optional<double>& cap(account_id id) const { return entries_[id].cap; }

  /// The line that gives each user of this account a leaf, if there is one.
  [[nodiscard]] const std::optional<budget>& per_user(account_id id) const {
    return entries_[id].per_user;
  }

  /// From the nearest line at or above `path` that sets one. The account need not exist yet.
  [[nodiscard]] std::optional<duration> max_time_limit(std::string_view path,
                                                       const account_tree& tree) const;

  /// The line that lists `path` or makes a leaf of it, or null.
  [[nodiscard]] const budget* line_for(std::string_view path, const account_tree& tree) const;

  /// Whether a line names the account or one below it.
  [[nodiscard]] bool declared(account_id id) const { return entries_[id].declared; }

  /// Whether there are no budgets, so that any account is welcome.
  [[nodiscard]] bool open() const { return open_; }

 private:
  static constexpr double rounding = 1e-9;

  struct entry {
    allot::share part{};
    account_id parent = account_id::root;
    double fixed_sum = 0;
    double weight_sum = 0;
    int fixed_children = 0;
    int weighted_children = 0;
    bool declared = false;
    std::optional<double> cap{};
    std::optional<budget> line{};
    std::optional<budget> per_user{};
  };

  void declare(const budget& line, account_tree& tree);

  void count_in(account_id id, const account_tree& tree) {
    entry& own = entries_[id];
    own.parent = tree.parent(id);
    entry& parent = entries_[own.parent];
    (own.part.is_percent ? parent.fixed_sum : parent.weight_sum) += own.part.value;
    ++(own.part.is_percent ? parent.fixed_children : parent.weighted_children);
  }

  void check_sum(account_id id, const account_tree& tree) const;

  detail::table<account_id, entry> entries_;
  bool open_ = true;
  bool limits_time_ = false;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE share_table::share_table() { entries_.ensure(account_id::root).part = percent{100}; }

ALLOT_RARE share_table::share_table(std::span<const budget> lines, account_tree& tree)
    : share_table{} {
  open_ = lines.empty();
  for (const budget& line : lines) declare(line, tree);
  entries_.ensure(static_cast<account_id>(tree.size() - 1));
  for (std::size_t at = tree.size() - 1; at > 0; --at) {
    const auto id = static_cast<account_id>(at);
    entry& own = entries_[id];
    if (!own.line && own.fixed_children > 0 && own.weighted_children == 0 && !own.per_user) {
      own.part = percent{own.fixed_sum};
    }
    if (own.declared) {
      entries_[tree.parent(id)].declared = true;
      count_in(id, tree);
    }
  }
  for (std::size_t at = 1; at < tree.size(); ++at) {
    if (const auto id = static_cast<account_id>(at); !entries_[id].declared) adopt(id, tree);
  }
  for (std::size_t at = 0; at < tree.size(); ++at) check_sum(static_cast<account_id>(at), tree);
}

ALLOT_RARE void share_table::adopt(account_id id, const account_tree& tree) {
  entry& own = entries_.ensure(id);
  const std::optional<budget>& each = entries_[tree.parent(id)].per_user;
  own.part = each ? each->share : allot::share{open_ ? 1.0 : 0.0};
  own.cap = each ? each->cap_gpu_hours : std::nullopt;
  count_in(id, tree);
}

ALLOT_COMMON std::optional<duration> share_table::max_time_limit(std::string_view path,
                                                                 const account_tree& tree) const {
  for (; limits_time_ && !path.empty(); path = account_tree::parent_path(path)) {
    const budget* line = line_for(path, tree);
    if (line != nullptr && line->max_time_limit) return line->max_time_limit;
  }
  return std::nullopt;
}

ALLOT_COMMON const budget* share_table::line_for(std::string_view path,
                                                 const account_tree& tree) const {
  const std::optional<account_id> own = tree.find(path);
  if (own && entries_[*own].declared) return entries_[*own].line ? &*entries_[*own].line : nullptr;
  const std::optional<account_id> parent = tree.find(account_tree::parent_path(path));
  return parent && per_user(*parent) ? &*per_user(*parent) : nullptr;
}

ALLOT_RARE void share_table::declare(const budget& line, account_tree& tree) {
  const std::string subject = detail::join({"budgets.", line.account});
  const auto fail = [&](const char* message) {
    detail::reject(subject, {"the budget \"", line.account, "\"", message});
  };
  if (const status named = account_tree::check(line.account); !named)
    detail::reject(subject, {named.message});
  const bool each = line.account == "*" || line.account.ends_with("/*");
  const std::string_view path = each ? account_tree::parent_path(line.account) : line.account;
  if (path.find('*') != std::string_view::npos) {
    fail(" can have * only as its whole last part, as in \"vision/*\"");
  }
  if (!(line.share.value >= 0 && line.share.value <= (line.share.is_percent ? 100 : 1e12))) {
    fail(" needs a percentage from 0 to 100 or a weight from 0 to 1e12");
  }
  if (each && line.share.is_percent) {
    fail(" needs a weight, since the number of users is not known");
  }
  if (line.cap_gpu_hours && !(*line.cap_gpu_hours >= 0 && *line.cap_gpu_hours <= 1e9)) {
    fail(" needs a cap from 0 to 1e9 GPU-hours");
  }
  if (!in_range(line.max_time_limit.value_or(duration{}))) {
    fail(" needs a max_time_limit from 0 to 2^48 ms");
  }
  limits_time_ |= line.max_time_limit.has_value();
  entry& own = entries_.ensure(tree.add(path));
  if (each ? own.per_user : own.line) fail(" is listed twice");
  own.declared = true;
  if (each) {
    own.per_user = line;
  } else {
    own.line = line;
    own.part = line.share;
    own.cap = line.cap_gpu_hours;
  }
}

ALLOT_RARE void share_table::check_sum(account_id id, const account_tree& tree) const {
  const double asked = entries_[id].fixed_sum;
  if (asked / 100 <= of(id) + rounding) return;
  account_id last = id;
  for (const account_id child : tree.children(id)) {
    if (entries_[child].part.is_percent) last = child;
  }
  const std::string owner = id == account_id::root ? "the cluster" : detail::quote(tree.name(id));
  detail::reject(detail::join({"budgets.", tree.name(last)}),
                 {"the budgets under ", owner, " add up to ", detail::number(asked),
                  "%, but it has ", detail::number(of(id) * 100),
                  "%; percentages are of the whole cluster, so lower one or use weights"});
}
#endif

}  // namespace allot
