#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "hosts/node/process_tree.hpp"
#include "hosts/node/run_manager.hpp"

namespace allot::runtime {

gpu_mask gpus_named(const stored_run& row, const topology& machine) {
  gpu_mask gpus = 0;
  for (std::size_t gpu = 0; gpu < machine.gpus.size(); ++gpu) {
    const std::string wanted = "," + machine.gpus[gpu].identity() + ",";
    if (("," + row.gpus + ",").find(wanted) != std::string::npos) gpus |= gpu_mask{1} << gpu;
  }
  return gpus;
}

namespace {

instant last_written(const std::string& file) {
  struct stat found {};
  return ::stat(file.c_str(), &found) == 0 ? std::chrono::seconds{found.st_mtime} : instant{};
}

}  // namespace

void run_manager::recover() {
  node_.store.each_charge(wall_time() - node_.base.config.setup.options.ledger.window,
                          [this](const stored_run& row, instant end) { charge(row, end); });
  std::set<std::string> in_use;
  for (const stored_run& row : node_.store.open_runs()) {
    in_use.insert(std::to_string(row.id));
    live_run& run = *runs_.emplace_back(
        std::make_shared<live_run>(live_run{.row = row,
                                            .gpus = gpus_named(row, node_.machine),
                                            .link = run_link::find(files_of(row))}));
    run_report report = run.link->report().value_or(run_report{.started = true});
    // Reports are not flushed, so after a reboot any run may have started.
    if (row.boot != boot_) report.started = true;
    const bool lost = report.started && !report.ended;
    if (run.link->lifeline() >= 0 || (lost && kill_marked(run.link->mark()))) {
      adopt(run, report);
    } else {
      // A lost run is charged until its last sign of life.
      conclude(run, report, report.ended.value_or(last_written(node_.logs.path_of(row))));
    }
  }
  for (const auto& file : std::filesystem::directory_iterator{folder_}) {
    if (!in_use.contains(file.path().stem().stem())) ::unlink(file.path().c_str());
  }
}

void run_manager::adopt(live_run& run, const run_report& report) {
  found_run found{{{this_node, run.gpus}}, run.row.started, run.row.funded};
  if (report.why() != cause::none) {
    found.deadline = report.deadline;
    found.why = report.why();
  }
  run.has_notice = !report.notice.empty();
  ensure_deputy(run, report);
  run.name = owner_of(run).adopt(run, found);
  if (run.name && !run.row.protecting_limit) {
    run.row.protecting_limit = protecting_limit(*node_.scheduler->view().find(run.name->job));
  }
  watch(run);
  owner_of(run).began(run);
}

}  // namespace allot::runtime
