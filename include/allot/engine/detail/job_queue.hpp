#pragma once

#include <algorithm>
#include <allot/engine/detail/job_heaps.hpp>
#include <allot/engine/detail/shapes.hpp>
#include <allot/parts/account_tree.hpp>

namespace allot::detail {

enum class lane_handle : std::uint32_t { none = UINT32_MAX };

/// One account's queued jobs of one shape.
struct lane {
  detail::shape shape{};
  account_id account{};
  /// The shape's number.
  std::size_t bit = 0;
  job_handle first = job_handle::none;
};

/// The queued jobs, by account and shape. With `ByAccount`, each account orders its own lanes;
/// without, the root orders them all.
template <class Key, bool ByAccount>
class job_queue {
 public:
  struct branch {
    /// At least the shapes that wait here or below. A walk trims them.
    shape_set waiting;
    /// At least those that could take an expired run of their own account, which a better-ranked
    /// job of the same shape cannot do; and `reserving`, for jobs that could use their
    /// reservations.
    shape_set contested;
    /// Sorted by their first jobs.
    buffer<lane_handle> order;
    /// The lanes of this account's own jobs.
    buffer<lane_handle> lanes;
  };

  job_queue() { branches_.ensure(account_id::root); }

  void add_account(account_id account) {
    branches_.ensure(account).order.reserve(1);
    branches_[account].lanes.reserve(1);
  }

  void set_key(job_handle job, const Key& key) {
    heaps_.set_key(job, key);
    lane_of_.ensure(job) = lane_handle::none;
  }

  [[nodiscard]] const Key& key(job_handle job) const { return heaps_.key(job); }

  /// What the job is queued for; `none` if it is not queued.
  [[nodiscard]] wish wish_of(job_handle job) const {
    return lane_of_[job] == lane_handle::none ? wish::none : lanes_[lane_of_[job]].shape.wants;
  }

  void push(const job_record& job, wish wants, const account_tree& accounts) {
    const shape form{job.size,
                     job.span(),
                     job.min_runtime,
                     job.resumable,
                     job.interrupted.why == cause::rotation,
                     job.promoted,
                     wants,
                     wants == wish::reserved ? job.handle : job_handle::none};
    const lane_handle handle = lane_for(job.account, form);
    lane& line = lanes_[handle];
    lane_of_[job.handle] = handle;
    ++size_;
    set_first(handle, heaps_.push(line.first, job.handle));
    accounts.climb(owner(job.account),
                   [&](account_id above) { branches_[above].waiting.set(line.bit); });
  }

  void erase(job_handle job) {
    const lane_handle handle = std::exchange(lane_of_[job], lane_handle::none);
    const lane& line = lanes_[handle];
    --size_;
    set_first(handle, heaps_.erase(line.first, job));
    if (line.first != job_handle::none) return;
    branches_[line.account].lanes.remove(handle);
    shapes_.release(line.bit);
    lanes_.recycle(handle);
  }

  /// Makes the next walk look again at what the account's jobs can take from each other.
  void contest(account_id account, const account_tree& accounts) {
    const shape_set waiting =
        shape_set{branches_[owner(account)].waiting}.set(shape_table::reserving);
    accounts.climb(owner(account),
                   [&](account_id above) { branches_[above].contested |= waiting; });
  }

  /// The same for the account's jobs that hold reservations.
  void recall_holder(account_id account, const account_tree& accounts) {
    accounts.climb(owner(account), [&](account_id above) {
      branches_[above].contested.set(shape_table::reserving);
    });
  }

  [[nodiscard]] branch& operator[](account_id account) { return branches_[account]; }
  [[nodiscard]] const branch& operator[](account_id account) const { return branches_[account]; }
  [[nodiscard]] const lane& operator[](lane_handle handle) const { return lanes_[handle]; }
  [[nodiscard]] const shape_table& shapes() const { return shapes_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  [[nodiscard]] static account_id owner(account_id account) {
    return ByAccount ? account : account_id::root;
  }

  lane_handle lane_for(account_id account, const shape& form) {
    buffer<lane_handle>& own = branches_[account].lanes;
    for (const lane_handle handle : own) {
      if (lanes_[handle].shape == form) return handle;
    }
    own.push_back(lanes_.acquire());
    lanes_[own.back()] = {form, account, shapes_.acquire(form), job_handle::none};
    return own.back();
  }

  [[gnu::noinline]] void set_first(lane_handle handle, job_handle first) {
    lane& line = lanes_[handle];
    if (line.first == first) return;
    buffer<lane_handle>& order = branches_[owner(line.account)].order;
    const auto place_of = [&](job_handle job) {
      return std::partition_point(order.begin(), order.end(), [&](lane_handle other) {
        return key(lanes_[other].first) < key(job);
      });
    };
    if (line.first != job_handle::none) order.erase(place_of(line.first));
    line.first = first;
    if (first != job_handle::none) order.insert(place_of(first), handle);
  }

  job_heaps<Key> heaps_;
  table<job_handle, lane_handle> lane_of_;
  slab<lane_handle, lane> lanes_;
  table<account_id, branch> branches_;
  shape_table shapes_;
  std::size_t size_ = 0;
};

}  // namespace allot::detail
