#pragma once

#include <allot/sim/schedule.hpp>
#include <map>

#include "formats/workload.hpp"

namespace allot::runtime {

/// What a list of runs shows of a job, and an amendment can change.
struct shown_terms {
  std::string_view account{};
  int gpus = 0;

  friend bool operator==(const shown_terms&, const shown_terms&) = default;
};

/// The account and the size of each job over time. It refers to the workload and the schedule.
class term_history {
 public:
  term_history(const workload& load, const sim::schedule& done) : load_{load} {
    for (const sim::revision& next : done.revisions) revised_[{next.job, next.at}] = &next;
  }

  [[nodiscard]] shown_terms submitted(std::size_t job) const {
    return {load_.jobs[job].request.account, load_.jobs[job].request.gpus};
  }

  [[nodiscard]] shown_terms at(std::size_t job, instant time) const {
    const auto later = revised_.upper_bound({job, time});
    if (later == revised_.begin() || std::prev(later)->second->job != job) return submitted(job);
    const sim::revision& last = *std::prev(later)->second;
    return {last.account, last.size.gpus};
  }

  [[nodiscard]] shown_terms of(const sim::row& run) const { return at(run.owner, run.start); }

 private:
  const workload& load_;
  std::map<std::pair<std::size_t, instant>, const sim::revision*> revised_;
};

}  // namespace allot::runtime
