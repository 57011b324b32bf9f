#pragma once

#include <allot/detail/slab.hpp>
#include <allot/engine/records.hpp>

namespace allot::detail {

struct exposed_run {
  /// With the sequence, its place in its list.
  std::int64_t order = 0;
  std::uint64_t sequence = 0;
  run_handle run = run_handle::none;
  /// Its node, unless it has several. A search can often pass it over by this alone.
  std::optional<node_id> node{};

  [[nodiscard]] bool operator<(const exposed_run& other) const {
    return order != other.order ? order < other.order : sequence > other.sequence;
  }
};

/// No run of some list has a job with a lower priority, or with a shorter minimum runtime.
struct weakest_terms {
  double priority = HUGE_VAL;
  duration min_runtime = duration::max();
};

/// The exposed runs, listed so that a search meets the likeliest victims first. The order follows
/// from the runs alone, and not from how they came to be here.
class exposed_runs {
 public:
  void add_account(account_id account) { accounts_.ensure(account).runs.reserve(1); }

  /// Whether the run's job asks to be funded. Say so before the run is listed.
  void note_terms(run_handle run, bool asks_for_funding) { asks_.ensure(run) = asks_for_funding; }

  void list(const run_record& run, bool listed);

  /// Those that are not funded, with loans last; and then those that are funded but idle.
  [[nodiscard]] std::span<const exposed_run> cheapest() const { return cheapest_; }

  /// An account's funded runs, from the longest exposed.
  [[nodiscard]] std::span<const exposed_run> of(account_id account) const {
    return accounts_[account].runs;
  }

  /// The accounts that have such runs, in no order.
  [[nodiscard]] std::span<const account_id> holders() const { return holders_.members(); }

  /// Of the account's funded runs. `job_of` gives a run's job.
  [[nodiscard]] const weakest_terms& weakest(account_id account, auto job_of) {
    holder& own = accounts_[account];
    for (; own.weighed < own.runs.size(); ++own.weighed) {
      const job_record& job = job_of(own.runs[own.weighed].run);
      own.weakest = {std::min(own.weakest.priority, job.priority),
                     std::min(own.weakest.min_runtime, job.min_runtime)};
    }
    return own.weakest;
  }

 private:
  struct holder {
    buffer<exposed_run> runs;
    /// Of the first `weighed` runs, and of those that have left since it was last made afresh.
    weakest_terms weakest;
    std::size_t weighed = 0;
    std::size_t departures = 0;
  };

  /// Returns the entry's place.
  static std::size_t edit(buffer<exposed_run>& runs, const exposed_run& entry, bool listed) {
    exposed_run* const place = std::lower_bound(runs.begin(), runs.end(), entry);
    const auto at = static_cast<std::size_t>(place - runs.begin());
    listed ? runs.insert(place, entry) : runs.erase(place);
    return at;
  }

  buffer<exposed_run> cheapest_;
  table<account_id, holder> accounts_;
  handle_set<account_id> holders_;
  table<run_handle, bool> asks_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void exposed_runs::list(const run_record& run, bool listed) {
  const auto node = run.gpus.nodes() == 1 ? std::optional{run.gpus.begin()->node} : std::nullopt;
  if (!run.is_funded() || run.idle) {
    const int dearness =
        (run.is_funded() ? 4 : 0) + (asks_[run.handle] ? 2 : 0) + (run.idle ? 0 : 1);
    edit(cheapest_, {dearness, run.sequence, run.handle, node}, listed);
  }
  if (!run.is_funded()) return;
  holder& own = accounts_[run.account];
  const std::size_t at =
      edit(own.runs, {run.safe_until.count(), run.sequence, run.handle, node}, listed);
  if (listed) {
    own.weighed = std::min(own.weighed, at);
    if (own.runs.size() == 1) holders_.insert(run.account);
    return;
  }
  if (at < own.weighed) --own.weighed;
  if (++own.departures * 8 > own.runs.size()) {
    own.weakest = {};
    own.weighed = own.departures = 0;
  }
  if (own.runs.empty()) holders_.erase(run.account);
}
#endif

}  // namespace allot::detail
