#pragma once

#include "hosts/node/job_manager.hpp"

namespace allot::runtime {

/// The commands about jobs, with who may give them. Each is safe to get twice, since a client asks
/// again when its daemon restarts.
class job_requests {
 public:
  job_requests(node_state& node, job_manager& jobs) : node_{node}, jobs_{jobs} {}

  struct intake {
    std::vector<job_id> ids{};
    /// What they can count on. Empty if the request has been seen before.
    std::string protection{};
    /// Why they could be ended, and how to avoid that. Empty if they could not.
    std::string warning{};
  };

  /// Checks and stores the jobs of a `submit` or a `run`.
  [[nodiscard]] intake take_in(const request& asked);

  void submit(const request& asked);
  void wait(const request& asked);
  void cancel(const request& asked);
  void signal(const request& asked);
  void send_log(const request& asked);

  /// Throws `input_error` if there is no such job.
  [[nodiscard]] job_entry entry(job_id id) const;

 private:
  [[nodiscard]] job_record try_terms(const submission& terms) const;
  [[nodiscard]] uid_t owner_of(job_id id) const;
  void finish_wait(client& peer, const std::vector<job_id>& ids, bool as_json) const;

  node_state& node_;
  job_manager& jobs_;
};

}  // namespace allot::runtime
