#pragma once

#include "node/job_book.hpp"

namespace allot::runtime {

/// The commands about jobs, with who may give them. Each is safe to get twice, since a client asks
/// again when its daemon restarts.
class job_requests {
 public:
  job_requests(node_parts& parts, job_book& jobs) : parts_{parts}, jobs_{jobs} {}

  struct intake {
    std::vector<job_id> ids{};
    /// What they can count on. Empty if the request has been seen before.
    std::string protection{};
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
  [[nodiscard]] std::string try_terms(const submission& terms) const;
  [[nodiscard]] uid_t owner_of(job_id id) const;
  void finish_wait(client& peer, const std::vector<job_id>& ids, bool as_json) const;

  node_parts& parts_;
  job_book& jobs_;
};

}  // namespace allot::runtime
