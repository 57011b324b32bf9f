#pragma once

#include <allot/core/time.hpp>
#include <allot/engine/detail/queue/key_table.hpp>
#include <allot/engine/detail/queue/shape_set.hpp>
#include <allot/parts/ranking.hpp>

namespace allot::detail {

/// An account's rank, which stays as it is until that time or the account's next event.
struct steady_rank {
  double value = 0;
  instant until{};
};

/// What waits at or below an account, so that a pass can skip it whole. It may list too much.
struct backlog {
  shape_set waiting;
  /// Those that no gate is known to hold back.
  shape_set unheld;
  /// Those that may start although they failed for a better-ranked job, by preempting a run of
  /// their own account; and `reserving`, for jobs that could use their reservations.
  shape_set retry;

  backlog& operator|=(const backlog& other) {
    waiting |= other.waiting;
    unheld |= other.unheld;
    retry |= other.retry;
    return *this;
  }
};

/// The accounts in the order of their ranks, each with its backlog.
class account_order {
 public:
  /// An account's rank from each ordering. Nearly always the first decides.
  struct rank_key {
    double first = 0;
    buffer<double> rest{};

    [[nodiscard]] bool operator<(const rank_key& other) const {
      if (first != other.first) return first < other.first;
      return std::lexicographical_compare(rest.begin(), rest.end(), other.rest.begin(),
                                          other.rest.end());
    }
  };

  /// Where an account has more children than this, each so many in a row share a backlog.
  static constexpr std::size_t group_size = 64;

  explicit account_order(std::size_t orderings);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] const ranking<rank_key>& ranks() const { return ranks_; }

  void add(account_id account, account_id parent);
  void set_rank(account_id account, std::span<const double> fields, instant until = {});

  /// Whether the account might rank otherwise if it were asked `now`.
  [[nodiscard]] bool is_stale(account_id account, instant now) const {
    return ranked_until_[account] <= now;
  }

  void unsettle(account_id account) { ranked_until_[account] = {}; }

  [[nodiscard]] account_id parent(account_id account) const { return entries_[account].parent; }

  [[nodiscard]] const backlog& backlog_of(account_id account) const {
    return entries_[account].below;
  }

  /// Whether that is empty. Among thousands of accounts, this is far cheaper to read.
  [[nodiscard]] bool is_idle(account_id account) const { return !is_busy_[account]; }

  /// Records what has been found to be left.
  void trim(account_id account, const backlog& left) {
    entries_[account].below = left;
    is_busy_[account] = left.waiting.any();
  }

  /// Empty if its children are few.
  [[nodiscard]] std::span<backlog> groups_of(account_id account) {
    return {entries_[account].groups.begin(), entries_[account].groups.end()};
  }

  /// Calls `visit` on each backlog that includes the account's.
  void climb(account_id account, auto visit) {
    for (; account != account_id::root; account = entries_[account].parent) {
      visit(entries_[account].below);
      is_busy_[account] = true;
      buffer<backlog>& groups = entries_[entries_[account].parent].groups;
      if (!groups.empty()) visit(groups[ranks_.position(account) / group_size]);
    }
    visit(entries_[account_id::root].below);
  }

 private:
  struct entry {
    backlog below;
    account_id parent = account_id::root;
    buffer<backlog> groups;
  };

  /// A child has moved between these places, and each of those that it passed by one.
  void regroup(account_id parent, std::size_t from, std::size_t to);

  table<account_id, entry> entries_;
  table<account_id, bool> is_busy_;
  table<account_id, instant> ranked_until_;
  ranking<rank_key> ranks_;
  rank_key new_rank_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE account_order::account_order(std::size_t orderings) {
  entries_.ensure(account_id::root);
  is_busy_.ensure(account_id::root);
  if (orderings > 0) new_rank_.rest.resize(orderings - 1);
}

ALLOT_COMMON void account_order::add(account_id account, account_id parent) {
  entries_.ensure(account).parent = parent;
  is_busy_.ensure(account);
  ranked_until_.ensure(account);
  new_rank_.first = 0;
  std::fill(new_rank_.rest.begin(), new_rank_.rest.end(), 0);
  ranks_.add(account, parent, new_rank_);
  const std::size_t last = ranks_.children(parent).size() - 1;
  if (last < group_size) return;
  buffer<backlog>& groups = entries_[parent].groups;
  if (groups.empty()) groups.push_back(entries_[parent].below);
  groups.resize(last / group_size + 1);
  regroup(parent, last, ranks_.position(account));
}

ALLOT_COMMON void account_order::set_rank(account_id account, std::span<const double> fields,
                                          instant until) {
  if (fields.empty()) return;
  ranked_until_[account] = until;
  new_rank_.first = ordered(fields.front());
  std::transform(fields.begin() + 1, fields.end(), new_rank_.rest.begin(), ordered);
  const std::size_t from = ranks_.position(account);
  const account_id parent = entries_[account].parent;
  if (ranks_.set(account, new_rank_) && !entries_[parent].groups.empty())
    regroup(parent, from, ranks_.position(account));
}

ALLOT_COMMON void account_order::regroup(account_id parent, std::size_t from, std::size_t to) {
  const std::span<const account_id> children = ranks_.children(parent);
  const auto take_in = [&](std::size_t at) {
    if (is_busy_[children[at]])
      entries_[parent].groups[at / group_size] |= entries_[children[at]].below;
  };
  take_in(to);
  for (std::size_t group = std::min(from, to) / group_size + 1;
       group <= std::max(from, to) / group_size; ++group)
    take_in(group * group_size - (from < to ? 1 : 0));
}
#endif

}  // namespace allot::detail
