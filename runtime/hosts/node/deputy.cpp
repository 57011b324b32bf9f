#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <csignal>

#include "hosts/node/run_manager.hpp"
#include "hosts/node/supervisor.hpp"
#include "hosts/node/supervisor_base.hpp"

namespace allot::runtime {
namespace {

/// A deputy must reach a time limit before its supervisor does.
constexpr duration deputy_lead = std::chrono::milliseconds{500};

class deputy final : public supervisor_base {
 public:
  explicit deputy(parcel given) : supervisor_base{given}, lifeline_{std::move(given.files.at(0))} {}

  void run() {
    const std::vector<seen_process> family = descendants_of(supervisor_);
    const auto eldest = std::ranges::min_element(family, {}, &seen_process::name);
    if (eldest == family.end()) return;
    program_ = eldest->id;
    report_.started = true;
    save();
    start_clock();
    while (supervisor_lives()) {
      obey();
      enforce();
      if (in_charge_ && descendants_of(supervisor_).empty()) {
        ::kill(supervisor_, SIGCONT);
        return;
      }
      await(never, lifeline_.get());
    }
  }

 private:
  [[nodiscard]] bool supervisor_lives() const {
    pollfd end{lifeline_.get(), 0, 0};
    return ::poll(&end, 1, 0) <= 0;
  }

  [[nodiscard]] bool program_runs() const override {
    const std::vector<seen_process> family = descendants_of(supervisor_);
    return std::ranges::any_of(family,
                               [this](const seen_process& one) { return one.id == program_; });
  }

  void take_charge(const std::string& why, duration grace) override {
    in_charge_ = true;
    ::kill(supervisor_, SIGSTOP);
    // If we are killed, the daemon wakes it, and it finds this.
    write_all(lifeline_.get(), notice_command(why, grace));
  }

  pid_t supervisor_ = order_.deputy_for;
  descriptor lifeline_;
  bool in_charge_ = false;
};

}  // namespace

void run_deputy(parcel given) { deputy{std::move(given)}.run(); }

/// Without a deputy the run goes on, and has the notice that it would have had in release 1.
void run_manager::ensure_deputy(live_run& run, const run_report& report) {
  run_link& link = run.link.value();
  const auto has_deputy = [&] {
    return link.deputy() != nullptr && link.deputy()->lifeline() >= 0;
  };
  if (report.orderly || link.lifeline() < 0) return;
  if (!has_deputy()) link.resume();
  if (!has_deputy() && report.notice.empty() &&
      process_name(report.supervisor) == supervisor_name) {
    run_order order{.what = {.environment = {}, .user = own_identity()},
                    .grace = node_.grace(),
                    .deputy_for = report.supervisor};
    if (const std::optional<instant> limit = owner_of(run).limit_at(run.row)) {
      order.time_limit = *limit - deputy_lead - wall_time();
    }
    try {
      descriptor log{::open(node_.logs.path_of(run.row).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)};
      if (!log) log = descriptor{::open("/dev/null", O_WRONLY | O_CLOEXEC)};
      launcher_.appoint_deputy(link, order, log);
    } catch (const std::system_error& failure) {
      tell(fmt::format("notice to the run on GPU {} will go to all its processes at once: {}",
                       run.where(), failure.what()));
    }
  }
  if (!has_deputy()) return;
  run.deputy_watch = node_.base.loop.when_ready(link.deputy()->lifeline(), [&run] {
    run.link.value().resume();
    run.deputy_watch.reset();
  });
}

}  // namespace allot::runtime
