#pragma once

#include <algorithm>
#include <allot/core/past.hpp>
#include <allot/engine/detail/queue/job_heaps.hpp>
#include <allot/engine/detail/queue/parked_reservations.hpp>
#include <allot/engine/detail/queue/shapes.hpp>
#include <allot/parts/ranking.hpp>

namespace allot::detail {

enum class lane_handle : std::uint32_t { none = UINT32_MAX };

/// One account's queued jobs of one shape.
struct lane {
  detail::shape shape{};
  account_id account{};
  /// The shape's number.
  std::size_t bit = 0;
  job_handle first = job_handle::none;
  /// Its true first job is set aside.
  bool stepped_into = false;
};

struct passed_job {
  job_handle job = job_handle::none;
  lane_handle lane = lane_handle::none;
  bool was_first = false;
};

/// What waits at or below an account, so that a pass can skip it whole. It may list too much.
struct backlog {
  shape_set waiting;
  /// Those that may start although they failed for a better-ranked job, by preempting a run of
  /// their own account; and `reserving`, for jobs that could use their reservations.
  shape_set retry;
};

/// The queued jobs in the order of their turns: by the ranks of their accounts, then by their keys.
/// If no policy ranks accounts, the root orders all lanes.
class job_queue {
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

  struct branch {
    detail::backlog backlog;
    account_id parent = account_id::root;
    /// Sorted by their first jobs.
    buffer<lane_handle> order;
    /// The lanes of this account's own jobs.
    buffer<lane_handle> lanes;
  };

  job_queue(std::size_t account_orderings, std::size_t orderings);

  // Accounts.

  [[nodiscard]] std::size_t accounts() const { return branches_.size(); }
  [[nodiscard]] bool ranks_accounts() const { return ranks_accounts_; }
  [[nodiscard]] const ranking<rank_key>& ranks() const { return ranks_; }
  [[nodiscard]] const branch& operator[](account_id account) const { return branches_[account]; }

  void add_account(account_id account, account_id parent);
  void set_rank(account_id account, std::span<const double> fields);

  [[nodiscard]] bool ranks_before(account_id left, account_id right) const {
    return ranks_accounts() && ranks_.before(left, right);
  }

  // Jobs.

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const lane& operator[](lane_handle handle) const { return lanes_[handle]; }
  [[nodiscard]] const shape_table& shapes() const { return shapes_; }
  [[nodiscard]] auto keys(job_handle job) const { return heaps_.keys(job); }

  /// What the job is queued for; `none` if it is not queued.
  [[nodiscard]] need need_of(job_handle job) const {
    return lane_of_[job] == lane_handle::none ? need::none : lanes_[lane_of_[job]].shape.needs;
  }

  [[nodiscard]] bool goes_before(const job_record& left, const job_record& right) const;

  /// For a job that is not queued.
  void set_key(const job_record& job, std::span<const sort_key> keys) {
    heaps_.set_key(job, keys);
    lane_of_.ensure(job.handle) = lane_handle::none;
  }

  void push(const job_record& job, need needs);

  /// Does nothing if the job is not queued.
  void remove(job_handle job);

  // What a pass may skip.

  /// Takes a job out until the pass is over, so that the next of its lane gets a turn.
  void set_aside(job_handle job) {
    const bool was_first = !std::exchange(lanes_[lane_of_[job]].stepped_into, true);
    set_aside_.push_back({job, lane_of_[job], was_first});
    remove(job);
  }

  [[nodiscard]] std::span<const passed_job> set_aside() const { return set_aside_; }
  void clear_set_aside() {
    for (const passed_job& passed : set_aside_) lanes_[passed.lane].stepped_into = false;
    set_aside_.clear();
  }

  [[nodiscard]] parked_reservations& parked() { return parked_; }

  /// Records what a pass has found to be left at or below the account.
  void trim(account_id account, const backlog& left) { branches_[account].backlog = left; }

  void retry_all(account_id account);

  void retry_reservations(account_id account) {
    climb(account, [](backlog& above) { above.retry.set(shape_table::reserving); });
  }

 private:
  [[nodiscard]] account_id owner(account_id account) const {
    return ranks_accounts() ? account : account_id::root;
  }

  void climb(account_id account, auto visit) {
    for (account = owner(account); account != account_id::root;
         account = branches_[account].parent) {
      visit(branches_[account].backlog);
    }
    visit(branches_[account_id::root].backlog);
  }

  lane_handle lane_for(account_id account, const shape& form);
  void set_first(lane_handle handle, job_handle first);

  job_heaps heaps_;
  bool ranks_accounts_;
  table<job_handle, lane_handle> lane_of_;
  slab<lane_handle, lane> lanes_;
  table<account_id, branch> branches_;
  ranking<rank_key> ranks_;
  rank_key new_rank_;
  shape_table shapes_;
  buffer<passed_job> set_aside_;
  parked_reservations parked_;
  std::size_t size_ = 0;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE job_queue::job_queue(std::size_t account_orderings, std::size_t orderings)
    : heaps_{orderings}, ranks_accounts_{account_orderings > 0} {
  branches_.ensure(account_id::root);
  if (ranks_accounts_) new_rank_.rest.resize(account_orderings - 1);
}

ALLOT_RARE void job_queue::add_account(account_id account, account_id parent) {
  branch& added = branches_.ensure(account);
  added.parent = parent;
  added.order.reserve(1);
  added.lanes.reserve(1);
  new_rank_.first = 0;
  std::fill(new_rank_.rest.begin(), new_rank_.rest.end(), 0);
  ranks_.add(account, parent, new_rank_);
}

ALLOT_COMMON void job_queue::set_rank(account_id account, std::span<const double> fields) {
  if (fields.empty()) return;
  new_rank_.first = ordered(fields.front());
  std::transform(fields.begin() + 1, fields.end(), new_rank_.rest.begin(), ordered);
  ranks_.set(account, new_rank_);
}

ALLOT_COMMON bool job_queue::goes_before(const job_record& left, const job_record& right) const {
  if (!ranks_accounts() || left.account == right.account) {
    return heaps_.before(left.handle, right.handle);
  }
  return ranks_before(left.account, right.account) ||
         (!ranks_before(right.account, left.account) && left.account > right.account);
}

ALLOT_COMMON void job_queue::push(const job_record& job, need needs) {
  const bool reserved = needs == need::reserved_start;
  const lane_handle handle = lane_for(
      job.account, {job.size, job.span(), job.min_runtime, job.per_gpu, job.resumable,
                    job.can_be_killed(), job.is_short(), sends_to_back(job.interrupted.why),
                    job.promoted, needs, reserved ? job.handle : job_handle::none});
  const lane& line = lanes_[handle];
  lane_of_[job.handle] = handle;
  ++size_;
  set_first(handle, heaps_.push(line.first, job.handle));
  climb(job.account, [&](backlog& above) { above.waiting.set(line.bit); });
  if (reserved) retry_reservations(job.account);
}

ALLOT_COMMON void job_queue::remove(job_handle job) {
  const lane_handle handle = std::exchange(lane_of_[job], lane_handle::none);
  if (handle == lane_handle::none) return;
  const lane& line = lanes_[handle];
  --size_;
  set_first(handle, heaps_.erase(line.first, job));
  if (line.first != job_handle::none) return;
  branches_[line.account].lanes.remove(handle);
  shapes_.release(line.bit);
  lanes_.recycle(handle);
}

ALLOT_COMMON void job_queue::retry_all(account_id account) {
  const shape_set waiting =
      shape_set{branches_[owner(account)].backlog.waiting}.set(shape_table::reserving);
  climb(account, [&](backlog& above) { above.retry |= waiting; });
}

ALLOT_COMMON lane_handle job_queue::lane_for(account_id account, const shape& form) {
  buffer<lane_handle>& own = branches_[account].lanes;
  for (const lane_handle handle : own) {
    if (lanes_[handle].shape == form) return handle;
  }
  own.push_back(lanes_.acquire());
  lanes_[own.back()] = {form, account, shapes_.acquire(form), job_handle::none};
  return own.back();
}

ALLOT_COMMON void job_queue::set_first(lane_handle handle, job_handle first) {
  lane& line = lanes_[handle];
  if (line.first == first) return;
  buffer<lane_handle>& order = branches_[owner(line.account)].order;
  const auto place_of = [&](job_handle job) {
    return std::partition_point(order.begin(), order.end(), [&](lane_handle other) {
      return heaps_.before(lanes_[other].first, job);
    });
  };
  if (line.first != job_handle::none) order.erase(place_of(line.first));
  line.first = first;
  if (first != job_handle::none) order.insert(place_of(first), handle);
}
#endif

}  // namespace allot::detail
