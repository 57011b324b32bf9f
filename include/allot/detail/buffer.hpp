#pragma once

#include <algorithm>
#include <allot/detail/linkage.hpp>
#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

namespace allot::detail {

/// The part of a `buffer` that is the same for every type.
class raw_buffer {
 public:
  raw_buffer() = default;
  raw_buffer(const raw_buffer& other) { *this = other; }
  raw_buffer(raw_buffer&& other) noexcept { *this = std::move(other); }
  ~raw_buffer() { ::operator delete(bytes_); }

  raw_buffer& operator=(const raw_buffer& other);

  raw_buffer& operator=(raw_buffer&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(used_, other.used_);
    std::swap(room_, other.room_);
    return *this;
  }

  [[nodiscard]] bool empty() const { return used_ == 0; }
  void clear() { used_ = 0; }

 protected:
  /// Small buffers double, so that they soon stop allocating. Large ones grow by an eighth, since
  /// tables of jobs are most of a scheduler's memory.
  void grow(std::size_t needed);

  /// Puts `count` copies of a value of `width` bytes before the byte `at`.
  void insert(std::size_t at, const void* value, std::size_t width, std::size_t count);

  char* bytes_ = nullptr;
  std::size_t used_ = 0;
  std::size_t room_ = 0;
};

/// A vector of plain values. A scheduler has some forty kinds of list, and a `std::vector` of each
/// would be a quarter of the time that it takes to compile.
template <class Value>
class buffer : public raw_buffer {
 public:
  using value_type = Value;

  [[nodiscard]] Value* begin() { return static_cast<Value*>(static_cast<void*>(bytes_)); }
  [[nodiscard]] const Value* begin() const {
    return static_cast<const Value*>(static_cast<void*>(bytes_));
  }
  [[nodiscard]] Value* end() { return begin() + size(); }
  [[nodiscard]] const Value* end() const { return begin() + size(); }
  [[nodiscard]] std::size_t size() const { return used_ / width; }

  [[nodiscard]] Value& operator[](std::size_t at) { return begin()[checked(at)]; }
  [[nodiscard]] const Value& operator[](std::size_t at) const { return begin()[checked(at)]; }
  [[nodiscard]] Value& back() { return (*this)[size() - 1]; }

  void reserve(std::size_t count) {
    static_assert(std::is_trivially_copyable_v<Value>);
    if (count * width > room_) grow(count * width);
  }

  void push_back(Value next) {
    reserve(size() + 1);
    ::new (bytes_ + used_) Value{next};
    used_ += width;
  }

  void pop_back() { used_ = checked(size() - 1) * width; }

  void resize(std::size_t count) {
    const Value blank{};
    if (count * width > used_) raw_buffer::insert(used_, &blank, width, count - size());
    used_ = count * width;
  }

  void insert(const Value* before, Value next) {
    raw_buffer::insert(static_cast<std::size_t>(before - begin()) * width, &next, width, 1);
  }

  /// Inserts after all that are not greater.
  void insert_sorted(Value next, auto less) {
    insert(std::upper_bound(begin(), end(), next, less), next);
  }

  void erase(Value* gone) {
    pop_back();
    std::memmove(gone, gone + 1, static_cast<std::size_t>(end() - gone) * width);
  }

  /// Erases the first that equals `gone`, and returns whether there was one.
  bool remove(Value gone) {
    for (Value& next : *this) {
      if (next == gone) return erase(&next), true;
    }
    return false;
  }

 private:
  static constexpr std::size_t width =
      sizeof(Value);  // NOLINT(bugprone-sizeof-expression): it may be a pointer

  /// Checked when the standard library's containers are.
  [[nodiscard]] std::size_t checked(std::size_t at) const {
#ifdef _GLIBCXX_ASSERTIONS
    if (at >= size()) __builtin_trap();
#endif
    return at;
  }
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON raw_buffer& raw_buffer::operator=(const raw_buffer& other) {
  if (this == &other) return *this;
  if (other.used_ > room_) grow(other.used_);
  if (other.used_ > 0) std::memcpy(bytes_, other.bytes_, other.used_);
  used_ = other.used_;
  return *this;
}

ALLOT_RARE void raw_buffer::grow(std::size_t needed) {
  const std::size_t room = needed + std::max(needed / 8, std::min<std::size_t>(needed, 4096)) + 128;
  auto* const larger = static_cast<char*>(::operator new(room));
  if (used_ > 0) std::memcpy(larger, bytes_, used_);
  ::operator delete(std::exchange(bytes_, larger));
  room_ = room;
}

ALLOT_COMMON void raw_buffer::insert(std::size_t at, const void* value, std::size_t width,
                                     std::size_t count) {
  if (used_ + count * width > room_) grow(used_ + count * width);
  std::memmove(bytes_ + at + count * width, bytes_ + at, used_ - at);
  used_ += count * width;
  for (; count > 0; --count, at += width) std::memcpy(bytes_ + at, value, width);
}
#endif

}  // namespace allot::detail
