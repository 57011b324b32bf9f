#pragma once

#include <algorithm>
#include <allot/core/past.hpp>
#include <allot/engine/detail/queue/account_order.hpp>
#include <allot/engine/detail/queue/job_heaps.hpp>
#include <allot/engine/detail/queue/parked_reservations.hpp>
#include <allot/engine/detail/queue/shape_table.hpp>

namespace allot::detail {

enum class lane_handle : std::uint32_t { none = UINT32_MAX };

/// One account's queued jobs of one shape.
struct lane {
  detail::shape shape{};
  account_id account{};
  /// The shape's number.
  std::size_t bit = 0;
  std::uint32_t hash = 0;
  job_handle first = job_handle::none;
  /// Its true first job is set aside.
  bool stepped_into = false;
};

struct passed_job {
  job_handle job = job_handle::none;
  lane_handle lane = lane_handle::none;
  bool was_first = false;
};

/// The queued jobs in the order of their turns: by the ranks of their accounts, then by their keys.
/// If no policy ranks accounts, the root orders all lanes.
class job_queue {
 public:
  /// A lane in the order of turns, with what a pass needs in order to skip it.
  struct place {
    lane_handle lane = lane_handle::none;
    std::uint8_t bit = 0;
    std::uint8_t retry_bit = 0;
  };

  struct hashed_lane {
    std::uint32_t hash = 0;
    lane_handle lane = lane_handle::none;
  };

  struct branch {
    /// Sorted by their first jobs.
    buffer<place> order;
    /// The lanes of this account's own jobs, sorted by the hashes of their shapes.
    buffer<hashed_lane> lanes;
    /// Counts the changes to which jobs are first in those.
    std::uint64_t edits = 0;
  };

  job_queue(std::size_t account_orderings, std::size_t orderings, bool exact_terms);

  // Accounts.

  [[nodiscard]] account_order& accounts() { return accounts_; }
  [[nodiscard]] const account_order& accounts() const { return accounts_; }
  [[nodiscard]] bool ranks_accounts() const { return ranks_accounts_; }
  [[nodiscard]] const branch& operator[](account_id account) const { return branches_[account]; }

  void add_account(account_id account, account_id parent);

  [[nodiscard]] bool ranks_before(account_id left, account_id right) const {
    return ranks_accounts() && accounts_.ranks().before(left, right);
  }

  /// As their jobs do, if accounts are ranked: an account's own come after those below it.
  [[nodiscard]] bool goes_before(account_id one, account_id other) const {
    return ranks_before(one, other) || (one > other && !ranks_before(other, one));
  }

  // Jobs.

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const lane& operator[](lane_handle handle) const { return lanes_[handle]; }
  [[nodiscard]] const shape_table& shapes() const { return shapes_; }
  [[nodiscard]] shape_table& shapes() { return shapes_; }
  [[nodiscard]] auto keys(job_handle job) const { return heaps_.keys(job); }

  /// What the job is queued for; `none` if it is not queued.
  [[nodiscard]] need need_of(job_handle job) const {
    return lane_of_[job] == lane_handle::none ? need::none : lanes_[lane_of_[job]].shape.needs;
  }

  [[nodiscard]] bool goes_before(const job_record& left, const job_record& right) const;

  /// Asks `accept` of each job in the lane, in no order, until it agrees.
  [[nodiscard]] bool any_job(const lane& line, auto accept) const {
    return heaps_.any_of(line.first, accept);
  }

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

  /// A gate holds back a lane of the account until that time, if nothing happens to it.
  void hold_back(account_id account, instant until) {
    held_until_[owner(account)] = std::min(held_until_[owner(account)], until);
    first_hold_ends_ = std::min(first_hold_ends_, until);
  }

  /// If any such time has come, ends all that would by `soon`, so that this is seldom.
  void end_holds(instant now, instant soon) {
    if (now >= first_hold_ends_) end_holds_by(soon);
  }

  /// Something has happened to the account, so ranks and holds there and above it are void.
  void unsettle(account_id account) {
    for (; account != account_id::root; account = accounts_.parent(account)) {
      accounts_.unsettle(account);
      if (held_until_[account] != never) end_hold(account);
    }
    if (held_until_[account] != never) end_hold(account);
  }

  void retry_all(account_id account);

  void retry_reservations(account_id account) {
    climb(account, [](backlog& above) { above.retry.set(shape_table::reserving); });
  }

 private:
  [[nodiscard]] account_id owner(account_id account) const {
    return ranks_accounts() ? account : account_id::root;
  }

  void climb(account_id account, auto visit) { accounts_.climb(owner(account), visit); }

  void end_hold(account_id account);
  void end_holds_by(instant time);
  lane_handle lane_for(account_id account, const shape& form);
  void set_first(lane_handle handle, job_handle first);

  job_heaps heaps_;
  bool ranks_accounts_;
  table<job_handle, lane_handle> lane_of_;
  slab<lane_handle, lane> lanes_;
  table<account_id, branch> branches_;
  account_order accounts_;
  table<account_id, instant> held_until_;
  instant first_hold_ends_ = never;
  shape_table shapes_;
  buffer<passed_job> set_aside_;
  parked_reservations parked_;
  std::size_t size_ = 0;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE job_queue::job_queue(std::size_t account_orderings, std::size_t orderings,
                                bool exact_terms)
    : heaps_{orderings},
      ranks_accounts_{account_orderings > 0},
      accounts_{account_orderings},
      shapes_{exact_terms} {
  branches_.ensure(account_id::root);
  held_until_.ensure(account_id::root) = never;
}

ALLOT_COMMON void job_queue::add_account(account_id account, account_id parent) {
  branch& added = branches_.ensure(account);
  added.order.reserve(1);
  added.lanes.reserve(1);
  held_until_.ensure(account) = never;
  accounts_.add(account, parent);
}

ALLOT_COMMON bool job_queue::goes_before(const job_record& left, const job_record& right) const {
  if (!ranks_accounts() || left.account == right.account) {
    return heaps_.before(left.handle, right.handle);
  }
  return goes_before(left.account, right.account);
}

ALLOT_COMMON void job_queue::push(const job_record& job, need needs) {
  const bool reserved = needs == need::reserved_start;
  const job_kind kind{
      job.size,      job.protection.grace, job.is_funded(), job.shield() > duration::zero(),
      job.resumable, job.can_be_killed(),  job.is_short()};
  const lane_handle handle = lane_for(job.account, {{job.span(), job.min_runtime, job.per_gpu},
                                                    kind,
                                                    sends_to_back(job.interrupted.why),
                                                    job.promoted,
                                                    needs,
                                                    reserved ? job.handle : job_handle::none});
  const lane& line = lanes_[handle];
  lane_of_[job.handle] = handle;
  ++size_;
  set_first(handle, heaps_.push(line.first, job.handle));
  climb(job.account, [&](backlog& above) {
    above.waiting.set(line.bit);
    above.unheld.set(line.bit);
    if (!reserved) return;
    above.waiting.set(shape_table::reserving);
    above.retry.set(shape_table::reserving);
  });
}

ALLOT_COMMON void job_queue::remove(job_handle job) {
  const lane_handle handle = std::exchange(lane_of_[job], lane_handle::none);
  if (handle == lane_handle::none) return;
  const lane& line = lanes_[handle];
  --size_;
  set_first(handle, heaps_.erase(line.first, job));
  if (line.first != job_handle::none) return;
  buffer<hashed_lane>& own = branches_[line.account].lanes;
  hashed_lane* listed = std::ranges::lower_bound(own, line.hash, {}, &hashed_lane::hash);
  while (listed->lane != handle) ++listed;
  own.erase(listed);
  // Or the account would carry what it has no more to wherever its rank takes it.
  if (ranks_accounts_ && own.empty() && set_aside_.empty() &&
      accounts_.ranks().children(line.account).empty())
    accounts_.trim(line.account, {});
  shapes_.release(line.bit);
  lanes_.recycle(handle);
}

ALLOT_COMMON void job_queue::retry_all(account_id account) {
  const shape_set waiting = accounts_.backlog_of(owner(account)).waiting;
  if (!waiting.any()) return;
  climb(account, [&](backlog& above) { above.retry |= waiting; });
}

ALLOT_COMMON void job_queue::end_hold(account_id account) {
  held_until_[account] = never;
  const shape_set waiting = accounts_.backlog_of(account).waiting;
  climb(account, [&](backlog& above) { above.unheld |= waiting; });
}

ALLOT_COMMON void job_queue::end_holds_by(instant time) {
  first_hold_ends_ = never;
  for (std::size_t at = 0; at < held_until_.size(); ++at) {
    const auto account = static_cast<account_id>(at);
    if (held_until_[account] <= time && held_until_[account] != never) end_hold(account);
    first_hold_ends_ = std::min(first_hold_ends_, held_until_[account]);
  }
}

ALLOT_COMMON lane_handle job_queue::lane_for(account_id account, const shape& form) {
  buffer<hashed_lane>& own = branches_[account].lanes;
  const std::uint32_t hash = hash_of(form);
  const hashed_lane* at = std::ranges::lower_bound(own, hash, {}, &hashed_lane::hash);
  for (; at != own.end() && at->hash == hash; ++at) {
    if (lanes_[at->lane].shape == form) return at->lane;
  }
  const lane_handle made = lanes_.acquire();
  lanes_[made] = {form, account, shapes_.acquire(form), hash};
  own.insert(at, {hash, made});
  return made;
}

ALLOT_COMMON void job_queue::set_first(lane_handle handle, job_handle first) {
  lane& line = lanes_[handle];
  if (line.first == first) return;
  ++branches_[line.account].edits;
  buffer<place>& order = branches_[owner(line.account)].order;
  const auto place_of = [&](job_handle job) {
    return std::partition_point(order.begin(), order.end(), [&](const place& other) {
      return heaps_.before(lanes_[other.lane].first, job);
    });
  };
  if (line.first != job_handle::none) order.erase(place_of(line.first));
  line.first = first;
  if (first == job_handle::none) return;
  const bool reserved = line.shape.needs == need::reserved_start;
  order.insert(place_of(first),
               {handle, static_cast<std::uint8_t>(line.bit),
                static_cast<std::uint8_t>(reserved ? shape_table::reserving : line.bit)});
}
#endif

}  // namespace allot::detail
