#pragma once

#include <allot/core/ids.hpp>
#include <allot/core/time.hpp>
#include <allot/detail/bits.hpp>
#include <allot/runtime/detail/any_scheduler.hpp>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/serve_config.hpp"
#include "protocol/message.hpp"

namespace allot::runtime {

class replica_roster;
struct request;

/// What a host knows of a job or a replica. The scheduler adds the rest, if it has the job.
struct job_entry {
  job_id id = 0;
  /// For a job, its runs so far. For a replica, the attempt in its `run_id`.
  std::uint32_t attempt = 0;
  std::string name{};
  std::string user{};
  std::string account{};
  int gpus = 0;
  /// Empty to take the scheduler's: `waiting`, `running`, `borrowing` or `leaving`.
  std::string state{};
  /// A clause with no full stop, such as "it waits for job 4". For a job that the scheduler does
  /// not have, this is all that `why` says.
  std::string note{};
  /// Its GPUs as people know them. Empty to take the scheduler's numbers.
  std::string where{};
  std::optional<instant> submitted{};
  std::optional<instant> started{};
  std::optional<instant> ended{};
  std::optional<int> exit_code{};
  std::optional<int> array_index{};
  std::optional<int> port{};
  /// The same for all jobs of one array, which `queue` folds.
  std::optional<std::int64_t> array{};
  /// How long all its ended runs took. Empty to count from `started` to `ended`.
  std::optional<duration> ran{};
  double cpus = 0;
  double memory_gib = 0;
  /// Somebody holds it, and the host keeps it from the scheduler meanwhile.
  bool on_hold = false;
};

/// A long read of the database. Each call does a little of it, and the last returns the result.
template <class Result>
using gradual = std::function<std::optional<Result>()>;

using hours_by_account = std::map<std::string, double>;

/// The indices of the GPUs in a mask, in order.
[[nodiscard]] inline std::vector<std::size_t> gpus_of(gpu_mask gpus) {
  std::vector<std::size_t> indices;
  while (gpus != 0) indices.push_back(detail::take_bit(gpus));
  return indices;
}

/// One GPU of a host that has few enough to list.
struct gpu_entry {
  std::string uuid{};
  /// `free`, `busy`, `drained`, `failed`, `occupied` or `unknown`.
  std::string state{};
  /// The job or replica that holds it.
  std::optional<run_id> run{};
  /// Processes on it that allot did not start there.
  std::vector<int> foreign_pids{};
  /// From the last reading, where there is one. The first is in percent.
  std::optional<int> utilization{};
  std::optional<std::int64_t> used_mib{};
  /// Why nothing starts on it. Empty if it is in use or free.
  std::string reason{};
};

/// One line of the Prometheus page. Lines of one name stand together.
struct metric {
  /// It ends in `_total` if it is a counter.
  std::string name{};
  std::string help{};
  double value = 0;
  std::vector<std::pair<std::string, std::string>> labels{};
};

/// The side of a daemon that makes decisions real: on this node, or through Slurm.
class host {
 public:
  virtual ~host() = default;

  [[nodiscard]] virtual any_scheduler& scheduler() = 0;
  [[nodiscard]] virtual replica_roster& roster() = 0;

  /// The scheduler has had an event, so let it decide soon.
  virtual void wake() = 0;

  /// Jobs and replicas that have not ended; with `ended`, also the others that it has in memory.
  [[nodiscard]] virtual std::vector<job_entry> jobs(bool ended) = 0;
  /// The ended jobs that only its database has, as of the last call. Null if it stores none.
  [[nodiscard]] virtual gradual<std::deque<job_entry>> stored_jobs() { return {}; }
  [[nodiscard]] virtual std::optional<job_entry> find_job(job_id id) = 0;
  /// The last with that number, or with any, if the host remembers it.
  [[nodiscard]] virtual std::optional<job_entry> ended_replica(
      const std::string& /*service*/, std::optional<std::int64_t> /*number*/) {
    return std::nullopt;
  }

  /// A job's id as people write it, and back.
  [[nodiscard]] virtual std::string label(job_id id) const { return std::to_string(id); }
  [[nodiscard]] virtual std::optional<job_id> id_of(std::string_view label) const {
    const std::int64_t id = whole_number(label).value_or(-1);
    return id >= 0 ? std::optional{static_cast<job_id>(id)} : std::nullopt;
  }

  /// Answers any command that `command_handler` does not, now or later, or throws. Only
  /// administrators get here with `drain` and `restore`.
  virtual void handle(request& asked) = 0;

  /// Whether the config may list bookings. Such a host has nodes that keep their numbers, and
  /// calls `command_handler::make_bookings` after it has adopted its runs and before it decides.
  [[nodiscard]] virtual bool takes_bookings() const { return false; }
  /// Throws `input_error` for a config that this host cannot work with. A reload asks this first.
  virtual void check(const serve_config& /*next*/) const {}
  /// The daemon's config has been replaced, and the scheduler has the new options.
  virtual void reloaded() {}

  /// Calls `then` once what follows is fresh. A host that does not poll may need a moment.
  virtual void refresh(const std::function<void()>& then) { then(); }
  [[nodiscard]] virtual std::vector<gpu_entry> gpus() const { return {}; }
  /// The GPU-hours that each account has held free of charge since then, without those below it.
  /// Null if the host keeps no record of them.
  [[nodiscard]] virtual gradual<hours_by_account> unfunded_since(instant /*from*/) { return {}; }
  /// What everybody who reads the queue should know, such as a drained GPU.
  [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }
  [[nodiscard]] virtual std::vector<metric> metrics() const { return {}; }
};

}  // namespace allot::runtime
