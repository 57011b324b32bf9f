#pragma once

#include <allot/core/ids.hpp>
#include <allot/detail/slab.hpp>

namespace allot {

/// Keeps each account's children sorted by a key, lowest first, and ties by id.
/// Changing a key costs the number of siblings that it passes.
template <class Key = double>
class ranking {
 public:
  ranking() { entries_.ensure(account_id::root); }

  /// Adds a child of a known `parent`.
  void add(account_id id, account_id parent, const Key& key = {}) {
    entries_.ensure(id).parent = parent;
    entries_[id].position = static_cast<std::uint32_t>(entries_[parent].children.size());
    entries_[parent].children.push_back(id);
    set(id, key);
  }

  /// Returns whether the order changed.
  bool set(account_id id, const Key& key) {
    entry& moved = entries_[id];
    moved.key = key;
    if (id == account_id::root) return false;
    detail::buffer<account_id>& siblings = entries_[moved.parent].children;
    const std::uint32_t old = moved.position;
    std::uint32_t at = old;
    const auto shift = [&](std::uint32_t from) {
      siblings[at] = siblings[from];
      entries_[siblings[at]].position = at;
      at = from;
    };
    while (at > 0 && less(id, siblings[at - 1])) shift(at - 1);
    while (at + 1 < siblings.size() && less(siblings[at + 1], id)) shift(at + 1);
    siblings[at] = id;
    moved.position = at;
    return at != old;
  }

  [[nodiscard]] const Key& key(account_id id) const { return entries_[id].key; }

  /// The account's place among its siblings, from 0.
  [[nodiscard]] std::size_t position(account_id id) const { return entries_[id].position; }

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
      if (first.parent == second.parent) return first.position < second.position;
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
    std::uint32_t position = 0;
    detail::buffer<account_id> children;
  };

  [[nodiscard]] bool less(account_id left, account_id right) const {
    return key(left) < key(right) || (!(key(right) < key(left)) && left < right);
  }

  detail::table<account_id, entry> entries_;
};

}  // namespace allot
