#pragma once

#include <allot/detail/slab.hpp>
#include <allot/parts/timeline.hpp>
#include <climits>

namespace allot::detail {

/// Jobs that cannot start on what is clear of their reservations until more GPUs are within reach.
/// A large cluster has hundreds, so a walk leaves them alone until then.
class stalled_holders {
 public:
  /// The job that holds `claim` needs `lacking` GPUs that are clear for `span`.
  void add(claim_handle claim, account_id account, duration span, int lacking) {
    holders_.ensure(claim) = {span, account, lacking};
    for (group& next : groups_) {
      if (next.span != span) continue;
      next.least = std::min(next.least, lacking);
      return;
    }
    groups_.push_back({span, lacking});
  }

  /// Calls `recall` on the account of each job that has what it lacked, and forgets the job. Some
  /// may have lost their claims since.
  template <class Reach, class Recall>
  void recall_if(Reach gpus_for, Recall recall) {
    for (std::size_t at = groups_.size(); at-- > 0;) {
      group& next = groups_[at];
      const int gpus = gpus_for(next.span);
      if (gpus < next.least) continue;
      next.least = INT_MAX;
      for (holder& stalled : holders_) {
        if (stalled.span != next.span) continue;
        if (stalled.lacking <= gpus) {
          recall(std::exchange(stalled, {}).account);
        } else {
          next.least = std::min(next.least, stalled.lacking);
        }
      }
      if (next.least == INT_MAX) groups_.erase(&next);
    }
  }

 private:
  struct holder {
    duration span{};
    account_id account{};
    int lacking = 0;
  };

  struct group {
    duration span{};
    int least = 0;
  };

  table<claim_handle, holder> holders_;
  buffer<group> groups_;
};

}  // namespace allot::detail
