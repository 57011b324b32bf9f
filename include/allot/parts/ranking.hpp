#pragma once

#include <allot/core/ids.hpp>
#include <allot/detail/slab.hpp>

namespace allot {

/// Keeps each account's children sorted by a key, lowest first, and ties by id.
/// Changing a key costs a search among the siblings, and moving the ids of those that it passes.
template <class Key = double>
class ranking {
 public:
  ranking() { entries_.ensure(account_id::root); }

  /// Adds a child of a known `parent`.
  void add(account_id id, account_id parent, const Key& key = {}) {
    entries_.ensure(id) = {key, parent, 0, {}};
    detail::buffer<account_id>& siblings = entries_[parent].children;
    siblings.push_back(id);
    settle(siblings, siblings.size() - 1);
  }

  /// Returns whether the order changed.
  bool set(account_id id, const Key& key) {
    const std::size_t old = position(id);
    entries_[id].key = key;
    return id != account_id::root && settle(entries_[entries_[id].parent].children, old) != old;
  }

  [[nodiscard]] const Key& key(account_id id) const { return entries_[id].key; }

  /// The account's place among its siblings, from 0.
  [[nodiscard]] std::size_t position(account_id id) const {
    const entry& own = entries_[id];
    const detail::buffer<account_id>& siblings = entries_[own.parent].children;
    if (id == account_id::root || siblings[own.last_seen_at] == id) return own.last_seen_at;
    return static_cast<std::size_t>(place_of(id, siblings.begin(), siblings.end()) -
                                    siblings.begin());
  }

  /// Best first.
  [[nodiscard]] std::span<const account_id> children(account_id id) const {
    return entries_[id].children;
  }

  /// Whether `left` is the better where the two paths part. False if one contains the other.
  [[nodiscard]] bool before(account_id left, account_id right) const {
    while (left != right) {
      const entry& first = entries_[left];
      const entry& second = entries_[right];
      if (left == account_id::root || right == account_id::root) return false;
      if (first.parent == second.parent) return less(left, right);
      if (first.parent > second.parent) {
        left = first.parent;
      } else {
        right = second.parent;
      }
    }
    return false;
  }

 private:
  struct entry {
    Key key{};
    account_id parent = account_id::root;
    /// Its position, unless a sibling has since leapt over many.
    std::uint32_t last_seen_at = 0;
    detail::buffer<account_id> children;
  };

  [[nodiscard]] bool less(account_id left, account_id right) const {
    return key(left) < key(right) || (!(key(right) < key(left)) && left < right);
  }

  template <class Place>
  [[nodiscard]] Place place_of(account_id id, Place first, Place last) const {
    return std::partition_point(first, last, [&](account_id other) { return less(other, id); });
  }

  /// Moves the one sibling that may be out of order to its place, and returns that.
  std::size_t settle(detail::buffer<account_id>& siblings, std::size_t from) {
    constexpr std::size_t many = 32;
    const account_id id = siblings[from];
    account_id* const old = siblings.begin() + from;
    account_id* place = old;
    if (from > 0 && less(id, old[-1])) {
      place = place_of(id, siblings.begin(), old - 1);
      std::move_backward(place, old, old + 1);
    } else if (old + 1 != siblings.end() && less(old[1], id)) {
      place = place_of(id, old + 2, siblings.end()) - 1;
      std::move(old + 1, place + 1, old);
    }
    *place = id;
    const auto to = static_cast<std::size_t>(place - siblings.begin());
    const bool leapt = std::max(from, to) - std::min(from, to) > many;
    for (std::size_t at = leapt ? to : std::min(from, to); at <= (leapt ? to : std::max(from, to));
         ++at)
      entries_[siblings[at]].last_seen_at = static_cast<std::uint32_t>(at);
    return to;
  }

  detail::table<account_id, entry> entries_;
};

}  // namespace allot
