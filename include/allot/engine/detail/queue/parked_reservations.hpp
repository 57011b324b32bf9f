#pragma once

#include <allot/detail/slab.hpp>
#include <allot/parts/timeline.hpp>
#include <climits>

namespace allot::detail {

/// Jobs with reservations that cannot start early until more GPUs can be backfilled. A large
/// cluster has hundreds, so a pass over the queue leaves them alone until then.
class parked_reservations {
 public:
  /// The backfill pool of a band of spans, or only its whole nodes.
  struct source {
    std::size_t band = 0;
    bool whole_nodes = false;

    friend bool operator==(const source&, const source&) = default;
  };

  /// The job that holds `claim` needs `lacking` GPUs from there.
  void add(claim_handle claim, account_id account, source from, int lacking) {
    holders_.ensure(claim) = {from, account, lacking};
    for (group& next : groups_) {
      if (next.from != from) continue;
      next.least = std::min(next.least, lacking);
      return;
    }
    groups_.push_back({from, lacking});
  }

  /// Calls `retry` on the account of each job that has what it lacked, and forgets the job. Some
  /// may have lost their claims since.
  void unpark(auto gpus_for, auto retry) {
    for (std::size_t at = groups_.size(); at-- > 0;) {
      group& next = groups_[at];
      const int gpus = gpus_for(next.from);
      if (gpus < next.least) continue;
      next.least = INT_MAX;
      for (holder& parked : holders_) {
        if (parked.lacking == 0 || parked.from != next.from) continue;
        if (parked.lacking <= gpus) {
          retry(std::exchange(parked, {}).account);
        } else {
          next.least = std::min(next.least, parked.lacking);
        }
      }
      if (next.least == INT_MAX) groups_.erase(&next);
    }
  }

 private:
  struct holder {
    source from{};
    account_id account{};
    int lacking = 0;
  };

  struct group {
    source from{};
    int least = 0;
  };

  table<claim_handle, holder> holders_;
  buffer<group> groups_;
};

}  // namespace allot::detail
