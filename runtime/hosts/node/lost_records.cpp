#include "hosts/node/lost_records.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>

#include "daemon/event_log.hpp"
#include "hosts/node/process_tree.hpp"
#include "hosts/node/run_manager.hpp"

namespace allot::runtime {
namespace {

/// The files with that ending whose number is above `known`.
std::map<std::int64_t, std::filesystem::path> files_above(const std::string& folder,
                                                          const char* ending, std::int64_t known) {
  std::map<std::int64_t, std::filesystem::path> found;
  for (const auto& file : std::filesystem::directory_iterator{folder}) {
    const std::int64_t id = whole_number(file.path().stem().string()).value_or(0);
    if (id > known && file.path().extension() == ending) found[id] = file;
  }
  return found;
}

/// A run that is alive, as one of its processes shows it.
struct stray_run {
  stored_run row;
  identity owner;
  std::string name;
};

/// Empty if its supervisor has gone. A replica is of no known service then, and so is stopped.
std::optional<stray_run> read_stray(std::int64_t id, const run_link& link) {
  const run_report report = link.report().value_or(run_report{});
  if (link.lifeline() < 0) {
    if (!report.ended) kill_marked(link.mark());
    return std::nullopt;
  }
  for (const seen_process& process : descendants_of(report.supervisor)) {
    const std::string folder = "/proc/" + std::to_string(process.id);
    const message variables{read_file(folder + "/environ")};
    const std::string gpus = variables.text("ALLOT_GPU_UUIDS");
    const std::int64_t attempt = whole_number(variables.text("ALLOT_ATTEMPT")).value_or(0);
    const std::int64_t job = whole_number(variables.text("ALLOT_JOB_ID")).value_or(0);
    struct stat owner {};
    if (gpus.empty() || attempt <= 0 || job < 0 || ::stat(folder.c_str(), &owner) != 0) continue;
    return stray_run{{.id = id,
                      .job = static_cast<job_id>(job),
                      .attempt = static_cast<std::uint32_t>(attempt),
                      .width = static_cast<int>(std::ranges::count(gpus, ',')) + 1,
                      .gpus = gpus,
                      .started = wall_time(),
                      .funded = wall_time(),
                      .boot = this_boot()},
                     named_identity(owner.st_uid, owner.st_gid, {}),
                     process_name(process.id)};
  }
  throw std::runtime_error{fmt::format(
      "process {0} still watches over a job whose GPUs cannot be told; start again when that has "
      "ended, or give it notice with `kill {0}`",
      report.supervisor)};
}

/// A job that the database lacks too gets default terms, and no command to run again.
void record_stray(node_state& node, stray_run& stray) {
  stored_run& run = stray.row;
  if (run.job != 0) {
    if (!node.store.job(run.job)) {
      stored_submission made{.uid = stray.owner.uid, .user = stray.owner.name, .at = run.started};
      made.terms.add("name", stray.name).add("gpus", run.width);
      node.store.add(made, "", {});
      stored_job job{.id = run.job, .submission = made.id, .since = run.started};
      node.store.add(job);
    }
    stored_job job = node.store.job(run.job).value();
    run.account = submission{node.store.submission(job.submission)}.request.account;
    job.attempts = run.attempt - 1;
    node.store.save(job);
    // An earlier run may have lost its end.
    for (const stored_run& earlier : node.store.runs_of(run.job)) {
      if (!earlier.ended) node.store.save(earlier, run.started);
    }
    log_event(fmt::format("job {} still runs, so it keeps its GPUs", run.job));
  }
  node.store.add(run);
}

}  // namespace

void mend_lost_records(node_state& node) {
  const state_folder& folder = node.base.folder;
  const last_ids known = node.store.ids_in_tables();
  last_ids given = node.store.ids_given_out();
  // An empty log, or a run that has not started, may be left by what was never acknowledged.
  for (const auto& [id, file] : files_above(folder.private_folder("logs"), ".log", known.job)) {
    if (!std::filesystem::is_empty(file)) given.job = std::max(given.job, id);
  }
  std::map<std::int64_t, run_link> links;
  for (auto [id, file] : files_above(folder.private_folder("runs"), ".report", known.run)) {
    run_link link = run_link::find(file.replace_extension());
    if (!link.report().value_or(run_report{}).started) continue;
    given.run = std::max(given.run, id);
    links.emplace(id, std::move(link));
  }
  if (given.job <= known.job && given.run <= known.run) return;

  const std::string lacks =
      given.job <= known.job ? "the newest starts of jobs, which would run again"
      : given.job == known.job + 1
          ? fmt::format("job {}, which was acknowledged", given.job)
          : fmt::format("jobs {}-{}, which were acknowledged", known.job + 1, given.job);
  require_consent(folder, fmt::format("{} lacks {}, so it or its journal is damaged or old",
                                      folder.database_file(), lacks));
  node.store.tables().transaction([&] {
    for (const auto& [id, link] : links) {
      if (std::optional<stray_run> stray = read_stray(id, link)) record_stray(node, *stray);
    }
    node.store.skip_ids(given);
  });
  node.store.tables().flush();
}

}  // namespace allot::runtime
