#pragma once

#include <allot/core/ids.hpp>
#include <allot/detail/buffer.hpp>
#include <span>
#include <vector>

namespace allot::detail {

/// A vector indexed by a strong id.
template <class Id, class Value>
class table {
 public:
  [[nodiscard]] Value& operator[](Id id) { return values_[index_of(id)]; }
  [[nodiscard]] const Value& operator[](Id id) const { return values_[index_of(id)]; }

  /// The entry for `id`, made on first use.
  Value& ensure(Id id) {
    if (!has(id)) [[unlikely]]
      values_.resize(index_of(id) + 1);
    return (*this)[id];
  }

  [[nodiscard]] bool has(Id id) const { return index_of(id) < values_.size(); }
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  void reserve(std::size_t count) { values_.reserve(count); }

  [[nodiscard]] auto begin() { return values_.begin(); }
  [[nodiscard]] auto end() { return values_.end(); }
  [[nodiscard]] auto begin() const { return values_.begin(); }
  [[nodiscard]] auto end() const { return values_.end(); }

  void persist(auto& archive) { archive(values_); }

 private:
  std::conditional_t<std::is_trivially_copyable_v<Value>, buffer<Value>, std::vector<Value>>
      values_;
};

/// A table whose entries are reused. A reused entry keeps its old value, and so its buffers.
template <class Handle, class Value>
class slab : public table<Handle, Value> {
 public:
  [[nodiscard]] Handle acquire() {
    if (spare_.empty()) {
      const auto fresh = static_cast<Handle>(this->size());
      this->ensure(fresh);
      spare_.reserve(this->size());
      return fresh;
    }
    const Handle reused = spare_.back();
    spare_.pop_back();
    return reused;
  }

  void recycle(Handle handle) { spare_.push_back(handle); }

  /// The entries that are not in use. The last is reused first.
  [[nodiscard]] const buffer<Handle>& spare() const { return spare_; }

 private:
  buffer<Handle> spare_;
};

/// A set of handles with constant-time insertion and removal.
template <class Handle>
class handle_set {
 public:
  void insert(Handle handle) {
    position_.ensure(handle) = static_cast<std::uint32_t>(members_.size());
    members_.push_back(handle);
  }

  void erase(Handle handle) {
    const Handle last = members_.back();
    members_[position_[handle]] = last;
    position_[last] = position_[handle];
    members_.pop_back();
  }

  [[nodiscard]] std::span<const Handle> members() const {
    return {members_.begin(), members_.end()};
  }

 private:
  buffer<Handle> members_;
  table<Handle, std::uint32_t> position_;
};

}  // namespace allot::detail
