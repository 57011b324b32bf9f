#pragma once

#include <allot/detail/slab.hpp>
#include <allot/engine/records.hpp>
#include <utility>

namespace allot::detail {

/// Pairing heaps of jobs, linked through one table, so that queueing a job allocates nothing.
/// A heap is named by its first job.
template <class Key>
class job_heaps {
 public:
  static constexpr job_handle empty = job_handle::none;

  [[nodiscard]] const Key& key(job_handle job) const { return nodes_[job].key; }
  void set_key(job_handle job, const Key& key) { nodes_.ensure(job).key = key; }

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

 private:
  struct node {
    Key key{};
    job_handle child = empty;
    job_handle next = empty;
    /// The sibling before it, or its parent if it is the first child.
    job_handle previous = empty;
  };

  job_handle meld(job_handle first, job_handle second) {
    if (first == empty || second == empty) return first == empty ? second : first;
    if (key(second) < key(first)) std::swap(first, second);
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
};

}  // namespace allot::detail
