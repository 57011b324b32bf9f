#include "hosts/node/log_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "os/console.hpp"

namespace allot::runtime {
namespace {

/// Pruning comes this late, or `keep` late if that is less, so that it takes much at a time.
constexpr duration prune_slack = std::chrono::hours{1};

}  // namespace

log_folder::log_folder(daemon_base& base, job_store& store)
    : base_{base}, store_{store}, path_{base.folder.private_folder("logs")} {}

std::string log_folder::path_of(std::uint64_t job) const {
  return fmt::format("{}/{}.log", path_, job);
}

std::string log_folder::path_of(const stored_run& run) const {
  return run.job != 0 ? path_of(run.job) : fmt::format("{}/replica-{}.log", path_, run.id);
}

descriptor log_folder::open_to_append(const std::string& path, uid_t owner) {
  descriptor log{checked(::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600),
                         "cannot write " + path)};
  // A file system that refuses this costs the job only that.
  [[maybe_unused]] const int ignored = ::fchown(log.get(), owner, static_cast<gid_t>(-1));
  return log;
}

descriptor log_folder::open_to_read(const std::string& path) {
  descriptor log{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!log && errno != ENOENT) checked(-1, "cannot read " + path);
  return log;
}

void log_folder::prune() {
  database& tables = store_.tables();
  const instant now = wall_time();
  const duration keep = base_.config.options.keep;
  const duration keep_runs = std::max(keep, base_.config.setup.options.ledger.window);
  instant due = never;
  try {
    // Logs go first: that makes room, and a crash then leaves no file without its row.
    tables.run("SELECT id FROM jobs WHERE ended < ?", {now - keep}, [this](const sql_row& row) {
      ::unlink(path_of(row.number<std::uint64_t>("id")).c_str());
    });
    tables.run("SELECT id FROM runs WHERE job = 0 AND ended < ?", {now - keep_runs},
               [this](const sql_row& row) {
                 ::unlink(path_of(stored_run{.id = row.number("id")}).c_str());
               });
    tables.transaction([&] {
      tables.run("DELETE FROM jobs WHERE ended < ?", {now - keep});
      tables.run("DELETE FROM runs WHERE ended < ? AND job NOT IN (SELECT id FROM jobs)",
                 {now - keep_runs});
      tables.run(
          "WITH used AS (SELECT id, origin FROM submissions WHERE id IN (SELECT submission FROM "
          "jobs))"
          " DELETE FROM submissions WHERE id NOT IN (SELECT id FROM used UNION SELECT "
          "coalesce(origin, id) FROM used)");
    });
    tables.run(
        "SELECT min(ended) + ? AS due FROM jobs UNION ALL SELECT min(ended) + ? FROM runs"
        " WHERE job NOT IN (SELECT id FROM jobs)",
        {keep, keep_runs},
        [&](const sql_row& row) { due = std::min(due, row.time("due").value_or(never)); });
  } catch (const storage_error& failure) {
    tell(failure.what());
    due = now;
  }
  prune_at(due);
}

void log_folder::expect_more() {
  const instant due = wall_time() + base_.config.options.keep;
  if (due < due_) prune_at(due);
}

void log_folder::prune_at(instant due) {
  due_ = due;
  const duration slack = std::min(prune_slack, base_.config.options.keep);
  next_prune_ = base_.loop.at(due + slack, [this] { prune(); });
}

}  // namespace allot::runtime
