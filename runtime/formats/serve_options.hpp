#pragma once

#include <allot/core/booking.hpp>
#include <allot/core/time.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

/// The keys of a config that only a daemon acts on.
namespace allot::runtime {

/// How to run a service's replicas, and where its demand comes from.
struct service_program {
  std::string name{};
  /// `{port}` is filled in, here and in `env`.
  std::vector<std::string> command{};
  /// Empty for the daemon's own user.
  std::string user{};
  /// As `NAME=value`.
  std::vector<std::string> env{};
  /// A path to GET on the replica's port, such as `/health`. Empty for no check.
  std::string health{};
  /// Prints the GPUs wanted.
  std::vector<std::string> demand_command{};
  duration demand_every = std::chrono::seconds{10};
  /// A demand CSV file, relative to the config.
  std::string curve{};
  /// Gets the replicas' addresses as further arguments. Empty if there is no balancer to tell.
  std::vector<std::string> balancer_command{};
  duration balancer_every = std::chrono::seconds{10};
};

/// Who may spend a budget and those below it.
struct budget_members {
  std::string account{};
  std::vector<std::string> users{};
  std::vector<std::string> groups{};
};

/// One of `[[bookings]]`, with no id yet. Its time counts from 1970.
struct listed_booking {
  booking wanted{};
  std::size_t line = 0;
};

struct serve_options {
  /// One for each service, in order.
  std::vector<service_program> services{};
  /// Only for the budgets that give a list.
  std::vector<budget_members> members{};
  std::vector<listed_booking> bookings{};
  /// Logins, and groups as `@name`. Root and the daemon's own user always are.
  std::vector<std::string> admins{};
  /// The GPUs to hand out, each an index or a UUID. Empty for all.
  std::vector<std::string> gpus{};
  /// The port for Prometheus, on 127.0.0.1.
  std::optional<int> metrics{};
  /// How long the rows and logs of ended jobs stay.
  duration keep = std::chrono::hours{24 * 30};
  /// How long a job may leave all its GPUs unused before it is flagged as idle.
  duration idle_after = std::chrono::minutes{10};
  /// What jobs may take in all. Empty for what the machine has.
  std::optional<double> cpus{};
  std::optional<double> memory_gib{};
  /// Whether a job is kept from opening GPUs that are not its own.
  bool isolate = false;
  /// The most that one log may hold; 0 for no limit.
  std::int64_t max_log_bytes = std::int64_t{10} << 30;
  /// The most jobs that one user may have waiting or running; 0 for no limit.
  int max_jobs_per_user = 50'000;
  /// What a job with no `--account` spends, if its user may.
  std::string default_account{};
  /// Runs as the daemon's user at each start, notice and end of a job.
  std::vector<std::string> on_event{};
  /// When that, or a job's own such command, is killed.
  duration on_event_timeout = std::chrono::minutes{1};
};

}  // namespace allot::runtime
