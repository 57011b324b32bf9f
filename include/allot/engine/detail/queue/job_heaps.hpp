#pragma once

#include <allot/detail/slab.hpp>
#include <allot/engine/detail/queue/key_table.hpp>
#include <utility>

namespace allot::detail {

/// Pairing heaps of jobs, linked through one table, so that queueing a job allocates nothing.
/// A heap is named by its first job.
class job_heaps {
 public:
  static constexpr job_handle empty = job_handle::none;

  explicit job_heaps(std::size_t orderings) : keys_{orderings} {}

  /// Ties go to the longest wait, and then to the first submitted.
  void set_key(const job_record& job, std::span<const sort_key> keys) {
    nodes_.ensure(job.handle);
    keys_.set(index_of(job.handle), keys, static_cast<double>(job.since.count()),
              static_cast<double>(job.sequence));
  }

  [[nodiscard]] auto keys(job_handle job) const { return keys_.keys(index_of(job)); }

  [[nodiscard]] bool before(job_handle left, job_handle right) const {
    return keys_.less(index_of(left), index_of(right));
  }

  [[nodiscard]] job_handle push(job_handle heap, job_handle job) {
    nodes_[job].child = nodes_[job].next = nodes_[job].previous = empty;
    return meld(heap, job);
  }

  [[nodiscard]] job_handle erase(job_handle heap, job_handle job) {
    const node& gone = nodes_[job];
    if (job == heap) return meld_siblings(gone.child);
    node& previous = nodes_[gone.previous];
    (previous.child == job ? previous.child : previous.next) = gone.next;
    if (gone.next != empty) nodes_[gone.next].previous = gone.previous;
    return meld(heap, meld_siblings(gone.child));
  }

  /// Asks `accept` of each job in the heap, in no order, until it agrees.
  [[nodiscard]] bool any_of(job_handle heap, auto accept) const {
    for (job_handle at = heap; !accept(at);) {
      if (nodes_[at].child != empty) {
        at = nodes_[at].child;
        continue;
      }
      for (; at != heap && nodes_[at].next == empty; at = nodes_[at].previous) {
        while (nodes_[nodes_[at].previous].child != at) at = nodes_[at].previous;
      }
      if (at == heap) return false;
      at = nodes_[at].next;
    }
    return true;
  }

 private:
  struct node {
    job_handle child = empty;
    job_handle next = empty;
    /// The sibling before it, or its parent if it is the first child.
    job_handle previous = empty;
  };

  job_handle meld(job_handle first, job_handle second) {
    if (first == empty || second == empty) return first == empty ? second : first;
    if (before(second, first)) std::swap(first, second);
    node& above = nodes_[first];
    nodes_[second].next = above.child;
    nodes_[second].previous = first;
    if (above.child != empty) nodes_[above.child].previous = second;
    above.child = second;
    return first;
  }

  job_handle meld_siblings(job_handle first) {
    const auto take = [this](job_handle& list) {
      return list == empty ? empty : std::exchange(list, std::exchange(nodes_[list].next, empty));
    };
    job_handle pairs = empty;
    while (first != empty) {
      const job_handle left = take(first);
      const job_handle pair = meld(left, take(first));
      nodes_[pair].next = std::exchange(pairs, pair);
    }
    job_handle heap = empty;
    while (pairs != empty) heap = meld(heap, take(pairs));
    return heap;
  }

  table<job_handle, node> nodes_;
  key_table keys_;
};

}  // namespace allot::detail
