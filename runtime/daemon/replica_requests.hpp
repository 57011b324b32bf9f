#pragma once

#include "daemon/answers.hpp"
#include "daemon/server.hpp"

/// The commands that take a replica's label.
namespace allot::runtime {

/// `chat.3`, or with no number `chat`, for its newest replica.
struct replica_name {
  std::string service{};
  std::optional<std::int64_t> number{};
};

/// Empty unless the label names one of the config's services.
[[nodiscard]] std::optional<replica_name> read_replica_name(const serve_config& config,
                                                            const std::string& label);

/// One that lives, or else one that the host remembers.
[[nodiscard]] std::optional<job_entry> find_replica(host& served, const serve_config& config,
                                                    const std::string& label);

[[nodiscard]] std::string why_replica(const daemon_view& daemon, const job_entry& replica,
                                      bool as_json);

/// For their user or an administrator. It changes nothing if it refuses one of them.
void cancel_replicas(host& served, const serve_config& config, const request& asked);

}  // namespace allot::runtime
