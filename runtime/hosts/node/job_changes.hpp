#pragma once

#include "hosts/node/job_requests.hpp"

namespace allot::runtime {

/// The commands that change jobs which have not ended. Each is for their owner or an
/// administrator, changes nothing if it is refused, and is safe to get twice.
class job_changes {
 public:
  job_changes(node_state& node, job_manager& jobs, job_requests& requests)
      : node_{node}, jobs_{jobs}, requests_{requests} {}

  void cancel(const request& asked);
  void hold(const request& asked);
  void release(const request& asked);
  void update(const request& asked);

 private:
  /// Those that a request names or selects, and that have not ended. Throws unless the caller may
  /// change them all.
  [[nodiscard]] std::vector<live_job*> chosen(const request& asked) const;
  /// Logs the change, and answers once it is on the disk.
  void acknowledge(const request& asked, const std::vector<live_job*>& changed,
                   const std::string& done) const;

  /// Throws unless the caller may give these terms to those who have `before`.
  [[nodiscard]] std::shared_ptr<submission> revised(const submission& before, const message& given,
                                                    const identity& who) const;
  void check_order_of_jobs(const std::vector<live_job*>& jobs, const message& given) const;

  node_state& node_;
  job_manager& jobs_;
  job_requests& requests_;
};

}  // namespace allot::runtime
