#include "hosts/node/run_manager.hpp"

#include <fcntl.h>

#include "hosts/node/process_tree.hpp"
#include "hosts/node/run_environment.hpp"
#include "os/http.hpp"

namespace allot::runtime {

run_manager::run_manager(node_state& node, run_owner& jobs, run_owner& services)
    : node_{node},
      jobs_{jobs},
      services_{services},
      folder_{node.base.folder.private_folder("runs")},
      boot_{this_boot()},
      launcher_{node.base.loop} {}

run_owner& run_manager::owner_of(const live_run& run) const {
  return run.row.job != 0 ? jobs_ : services_;
}

std::string run_manager::files_of(const stored_run& row) const {
  return folder_ + "/" + std::to_string(row.id);
}

live_run* run_manager::find(run_id name) const {
  for (const std::shared_ptr<live_run>& run : runs_) {
    if (run->name == name) return run.get();
  }
  return nullptr;
}

std::weak_ptr<live_run> run_manager::accept(const decision& start) {
  const facts known = node_.scheduler->view();
  live_run run{.name = start.run, .gpus = start.gpus.on(this_node)};
  run.row = {.job = start.is_replica() ? 0 : start.run.job,
             .account = known.accounts().name(known.find(start.run.job)->account),
             .width = start.gpus.count(),
             .started = known.now(),
             .funded = start.funded ? std::optional{known.now()} : std::nullopt,
             .boot = boot_,
             .protecting_limit = protecting_limit(*known.find(start.run.job))};
  for (const std::size_t gpu : gpus_of(run.gpus)) {
    run.row.gpus += (run.row.gpus.empty() ? "" : ",") + node_.machine.gpus[gpu].identity();
  }
  return runs_.emplace_back(std::make_shared<live_run>(std::move(run)));
}

void run_manager::launch(live_run& run) {
  std::shared_ptr<run_plan> plan;
  try {
    plan = std::make_shared<run_plan>(prepare(run));
  } catch (const std::runtime_error& failure) {
    back_off(failure.what());
    return abandon(run);
  }
  // Until the hand-over, we hold the supervisor's end of the link, so the run cannot end.
  node_.store.when_durable(
      [this, &run, plan](const std::string& trouble) { send_order(run, *plan, trouble); });
}

/// Does all that can fail for want of room, and records the start only if all of it worked.
run_plan run_manager::prepare(live_run& run) {
  stored_run& row = run.row;
  row.master_port = unused_port();
  if (row.job == 0) row.port = unused_port();
  run_plan plan = owner_of(run).plan(run.name.value(), row);
  run_link link;
  node_.store.tables().transaction([&] {
    node_.store.add(row);
    link = run_link::create(files_of(row));
    place_order(plan.order, row, node_, gpus_of(run.gpus), link.mark());
    const auto log = [&] {
      return log_folder::open_to_append(node_.logs.path_of(row), plan.order.what.user.value().uid);
    };
    plan.log = log();
    if (plan.streams[0]) return;
    plan.streams = {descriptor{checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "no /dev/null")},
                    log(), log()};
  });
  run.link = std::move(link);
  return plan;
}

void run_manager::send_order(live_run& run, const run_plan& plan, const std::string& trouble) {
  try {
    if (!trouble.empty()) throw storage_error{trouble};
    watch(run);
    owner_of(run).began(run);
    launcher_.launch(run.link.value(), plan.order, plan.log,
                     {plan.streams[0].get(), plan.streams[1].get(), plan.streams[2].get()});
    last_trouble_.clear();
  } catch (const std::runtime_error& failure) {
    back_off(failure.what());
    abandon(run);
  }
}

void run_manager::abandon(live_run& run) { conclude(run, {}, wall_time()); }

/// A port that a job was offered stays its own, however long it takes to bind it.
int run_manager::unused_port() const {
  for (;;) {
    const int port = free_port();
    const auto offered = [port](const std::shared_ptr<live_run>& run) {
      return run->row.port == port || run->row.master_port == port;
    };
    if (std::ranges::none_of(runs_, offered)) return port;
  }
}

void run_manager::back_off(const std::string& why) {
  trouble_ = "nothing can start for now: " + why;
  if (std::exchange(last_trouble_, why) != why) tell(trouble_);
  retry_ = node_.base.loop.after(std::chrono::seconds{1}, [this] {
    trouble_.clear();
    node_.wake();
  });
}

void run_manager::fund(const decision& funding) {
  live_run* run = find(funding.run);
  if (run == nullptr) return;
  run->row.funded = node_.scheduler->view().now();
  if (!run->link) return;
  node_.store.later([this, row = run->row] { node_.store.save(row, std::nullopt); });
  node_.wake();
}

void run_manager::give_notice(const decision& notice) {
  live_run* run = find(notice.run);
  if (run == nullptr) return;
  if (!run->link) return abandon(*run);
  // A run at its time limit must hear of that, though the scheduler's clock gets there first.
  const bool timed_out = wall_time() >= owner_of(*run).limit_at(run->row).value_or(never);
  owner_of(*run).give_notice(*run, timed_out ? time_limit_notice : to_string(notice.why),
                             notice.until);
}

void run_manager::watch(live_run& run) {
  const auto gone = [this, &run] { supervisor_gone(run); };
  const int lifeline = run.link.value().lifeline();
  run.watch =
      lifeline >= 0 ? node_.base.loop.when_ready(lifeline, gone) : node_.base.loop.after({}, gone);
}

void run_manager::supervisor_gone(live_run& run) {
  run_report report = run.link.value().report().value_or(run_report{.started = true});
  if (report.ended) return conclude(run, report, *report.ended);
  if (!report.started) {
    if (report.notice.empty()) back_off("a supervisor ended before it started its job");
    return abandon(run);
  }
  // It was killed, and what it watched over may still hold the GPUs.
  if (!kill_marked(run.link->mark())) return conclude(run, report, wall_time());
  run.watch =
      node_.base.loop.after(std::chrono::milliseconds{100}, [this, &run] { supervisor_gone(run); });
}

void run_manager::conclude(live_run& run, const run_report& report, instant end) {
  const auto place =
      std::ranges::find_if(runs_, [&](const auto& next) { return next.get() == &run; });
  const std::shared_ptr<live_run> ended = *place;
  runs_.erase(place);
  run.finish(report, end);
  node_.fences.release(run.row.id);

  const outcome result = owner_of(run).ended(run, report);
  if (run.name) {
    deliver(node_.scheduler->released(wall_time(), *run.name, result));
  } else {
    charge(run.row, run.ended);
  }
  // The report stays until the store has its news, so a daemon that dies now does this again.
  if (run.link) {
    node_.store.later([this, ended] { node_.store.save(ended->row, ended->ended); },
                      [ended] { ended->link->remove_files(); });
  }
  node_.logs.expect_more();
  node_.wake();
}

void run_manager::charge(const stored_run& row, instant end) const {
  if (!row.funded || row.account.empty()) return;
  deliver(node_.scheduler->seed_usage(wall_time(), {.account = row.account,
                                                    .from = *row.funded,
                                                    .until = end,
                                                    .gpus = static_cast<double>(row.width),
                                                    .time_limit = row.protecting_limit}));
}

}  // namespace allot::runtime
