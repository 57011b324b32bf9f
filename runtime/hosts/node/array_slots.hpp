#pragma once

#include <allot/core/ids.hpp>
#include <map>
#include <optional>
#include <set>

#include "hosts/node/submission.hpp"

namespace allot::runtime {

/// The `%8` of an array: only that many of its jobs are with the scheduler at a time.
class array_slots {
 public:
  /// Whether the job has a slot now. If not, it is in line for one. A job that `runs` always has.
  bool take(const submission& terms, job_id id, bool runs = false) {
    if (!terms.at_once) return true;
    slots& array = arrays_[terms.row.origin];
    if (!runs && !array.taken.contains(id) && array.taken.size() >= *terms.at_once) {
      array.in_line.insert(id);
      return false;
    }
    array.in_line.erase(id);
    array.taken.insert(id);
    return true;
  }

  /// Gives up the job's slot or its place in line.
  void leave(const submission& terms, job_id id) {
    const auto found = arrays_.find(terms.row.origin);
    if (found == arrays_.end()) return;
    found->second.taken.erase(id);
    found->second.in_line.erase(id);
  }

  /// Takes the first job out of the line, if there is a slot for it. It may not want one any more.
  [[nodiscard]] std::optional<job_id> call_next(const submission& terms) {
    const auto found = arrays_.find(terms.row.origin);
    if (found == arrays_.end()) return std::nullopt;
    slots& array = found->second;
    if (array.taken.size() >= terms.at_once) return std::nullopt;
    if (!array.in_line.empty()) return array.in_line.extract(array.in_line.begin()).value();
    if (array.taken.empty()) arrays_.erase(found);
    return std::nullopt;
  }

 private:
  struct slots {
    std::set<job_id> taken;
    std::set<job_id> in_line;
  };

  std::map<std::int64_t, slots> arrays_;
};

}  // namespace allot::runtime
