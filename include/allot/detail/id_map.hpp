#pragma once

#include <allot/core/ids.hpp>
#include <allot/detail/buffer.hpp>
#include <bit>
#include <utility>

namespace allot::detail {

/// Job ids to handles, by linear probing: unlike `std::unordered_map`, inserting does not allocate.
template <class Handle>
class id_map {
 public:
  id_map() { slots_.resize(16); }

  /// The handle, or `Handle::none`.
  [[nodiscard]] Handle find(job_id id) const { return slots_[locate(id)].handle; }

  void insert(job_id id, Handle handle) {
    if (++count_ * 4 > slots_.size() * 3) grow();
    slots_[locate(id)] = {id, handle};
  }

  void erase(job_id id) {
    const std::size_t wrap = slots_.size() - 1;
    std::size_t hole = locate(id);
    for (std::size_t at = (hole + 1) & wrap; slots_[at].handle != Handle::none;
         at = (at + 1) & wrap) {
      if (((at - home(slots_[at].id)) & wrap) >= ((at - hole) & wrap)) {
        slots_[hole] = slots_[at];
        hole = at;
      }
    }
    slots_[hole] = {};
    --count_;
  }

 private:
  struct slot {
    job_id id = 0;
    Handle handle = Handle::none;
  };

  [[nodiscard]] std::size_t home(job_id id) const {
    return (id * 0x9e3779b97f4a7c15U) >> (64 - std::countr_zero(slots_.size()));
  }

  [[nodiscard]] std::size_t locate(job_id id) const {
    std::size_t at = home(id);
    while (slots_[at].handle != Handle::none && slots_[at].id != id) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return at;
  }

  void grow() {
    const buffer<slot> before = std::exchange(slots_, {});
    slots_.resize(before.size() * 2);
    for (const slot& old : before) {
      if (old.handle != Handle::none) slots_[locate(old.id)] = old;
    }
  }

  buffer<slot> slots_;
  std::size_t count_ = 0;
};

}  // namespace allot::detail
