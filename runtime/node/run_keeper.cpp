#include "node/run_keeper.hpp"

#include <fcntl.h>

#include <allot/core/gpu_list.hpp>

#include "control/http.hpp"
#include "node/process_tree.hpp"
#include "node/run_environment.hpp"

namespace allot::runtime {

std::string live_run::where(const cluster& machines) const {
  return gpu_list(machines, {{this_node, gpus}});
}

run_keeper::run_keeper(node_parts& parts, run_owner& jobs, run_owner& services)
    : parts_{parts},
      jobs_{jobs},
      services_{services},
      folder_{parts.base.folder.private_folder("runs")},
      boot_{read_file("/proc/sys/kernel/random/boot_id")},
      launcher_{parts.base.loop} {}

run_owner& run_keeper::owner_of(const live_run& run) const {
  return run.row.job != 0 ? jobs_ : services_;
}

std::string run_keeper::files_of(const stored_run& row) const {
  return folder_ + "/" + std::to_string(row.id);
}

live_run* run_keeper::find(run_id name) const {
  for (const std::shared_ptr<live_run>& run : runs_) {
    if (run->name == name) return run.get();
  }
  return nullptr;
}

std::weak_ptr<live_run> run_keeper::reserve(const decision& start) {
  const facts known = parts_.scheduler->view();
  live_run run{.name = start.run, .gpus = start.gpus.on(this_node)};
  run.row = {.job = start.is_replica() ? 0 : start.run.job,
             .account = known.accounts().name(known.find(start.run.job)->account),
             .width = start.gpus.count(),
             .started = known.now(),
             .funded = start.funded ? std::optional{known.now()} : std::nullopt,
             .boot = boot_};
  for (std::size_t gpu = 0; gpu < parts_.machine.gpus.size(); ++gpu) {
    if (!has_gpu(run.gpus, gpu)) continue;
    run.row.gpus += (run.row.gpus.empty() ? "" : ",") + parts_.machine.gpus[gpu].identity();
  }
  return runs_.emplace_back(std::make_shared<live_run>(std::move(run)));
}

void run_keeper::launch(live_run& run) {
  std::shared_ptr<run_plan> plan;
  try {
    plan = std::make_shared<run_plan>(prepare(run));
  } catch (const std::runtime_error& failure) {
    back_off(failure.what());
    return withdraw(run);
  }
  // Until the hand-over, we hold the supervisor's end of the link, so the run cannot end.
  parts_.store.when_durable(
      [this, &run, plan](const std::string& trouble) { hand_over(run, *plan, trouble); });
}

/// Does all that can fail for want of room, and records the start only if all of it worked.
run_plan run_keeper::prepare(live_run& run) {
  stored_run& row = run.row;
  row.master_port = unused_port();
  if (row.job == 0) row.port = unused_port();
  run_plan plan = owner_of(run).plan(run.name.value(), row);
  run_link link;
  parts_.store.tables().transaction([&] {
    parts_.store.add(row);
    link = run_link::create(files_of(row));
    if (plan.streams[0]) return;
    const auto log = [&] {
      return log_folder::open_to_append(parts_.logs.path_of(row), plan.order.what.user.value().uid);
    };
    plan.streams = {descriptor{checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "no /dev/null")},
                    log(), log()};
  });
  plan.order.grace = parts_.base.config.setup.options.time_slice.grace;
  place_order(plan.order, row, parts_.machine,
              gpu_numbers(parts_.base.config.setup.machines, {{this_node, run.gpus}}), link.mark());
  run.link = std::move(link);
  return plan;
}

void run_keeper::hand_over(live_run& run, const run_plan& plan, const std::string& trouble) {
  try {
    if (!trouble.empty()) throw storage_error{trouble};
    watch(run);
    owner_of(run).began(run);
    launcher_.launch(run.link.value(), plan.order, plan.streams);
    last_trouble_.clear();
  } catch (const std::runtime_error& failure) {
    back_off(failure.what());
    withdraw(run);
  }
}

void run_keeper::withdraw(live_run& run) { conclude(run, {}, wall_time()); }

/// A port that a job was offered stays its own, however long it takes to bind it.
int run_keeper::unused_port() const {
  for (;;) {
    const int port = free_port();
    const auto offered = [port](const std::shared_ptr<live_run>& run) {
      return run->row.port == port || run->row.master_port == port;
    };
    if (std::none_of(runs_.begin(), runs_.end(), offered)) return port;
  }
}

void run_keeper::back_off(const std::string& why) {
  trouble_ = "nothing can start for now: " + why;
  if (std::exchange(last_trouble_, why) != why) tell(trouble_);
  retry_ = parts_.base.loop.after(std::chrono::seconds{1}, [this] {
    trouble_.clear();
    parts_.wake();
  });
}

void run_keeper::fund(const decision& funding) {
  live_run* run = find(funding.run);
  if (run == nullptr) return;
  run->row.funded = parts_.scheduler->view().now();
  if (!run->link) return;
  parts_.store.later([this, row = run->row] { parts_.store.save(row, std::nullopt); });
  parts_.wake();
}

void run_keeper::give_notice(const decision& notice) {
  live_run* run = find(notice.run);
  if (run == nullptr) return;
  if (!run->link) return withdraw(*run);
  run->give_notice(to_string(notice.why), notice.until - wall_time());
}

void run_keeper::watch(live_run& run) {
  const auto gone = [this, &run] { supervisor_gone(run); };
  const int lifeline = run.link.value().lifeline();
  run.watch = lifeline >= 0 ? parts_.base.loop.when_ready(lifeline, gone)
                            : parts_.base.loop.after({}, gone);
}

void run_keeper::supervisor_gone(live_run& run) {
  run_report report = run.link.value().report().value_or(run_report{.started = true});
  if (report.ended) return conclude(run, report, *report.ended);
  if (!report.started) {
    if (report.notice.empty()) back_off("a supervisor ended before it started its job");
    return withdraw(run);
  }
  // It was killed, and what it watched over may still hold the GPUs.
  if (!kill_marked(run.link->mark())) return conclude(run, report, wall_time());
  run.watch = parts_.base.loop.after(std::chrono::milliseconds{100},
                                     [this, &run] { supervisor_gone(run); });
}

void run_keeper::conclude(live_run& run, const run_report& report, instant end) {
  const auto place = std::find_if(runs_.begin(), runs_.end(),
                                  [&](const auto& next) { return next.get() == &run; });
  const std::shared_ptr<live_run> ended = *place;
  runs_.erase(place);
  run.watch.reset();
  run.ended = std::max(end, run.row.funded.value_or(run.row.started));
  if (!report.started) run.row.funded.reset();

  const outcome result = owner_of(run).ended(run, report);
  if (run.name) {
    deliver(parts_.scheduler->released(wall_time(), *run.name, result));
  } else {
    charge(run.row, run.ended);
  }
  // The report stays until the store has its news, so a daemon that dies now does this again.
  if (run.link) {
    parts_.store.later([this, ended] { parts_.store.save(ended->row, ended->ended); },
                       [ended] { ended->link->remove_files(); });
  }
  parts_.logs.expect_more();
  parts_.wake();
}

void run_keeper::charge(const stored_run& row, instant end) const {
  if (!row.funded || row.account.empty()) return;
  deliver(parts_.scheduler->seed_usage(
      wall_time(), {row.account, *row.funded, end, static_cast<double>(row.width)}));
}

}  // namespace allot::runtime
