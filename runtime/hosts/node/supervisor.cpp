#include "hosts/node/supervisor.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "daemon/words.hpp"
#include "hosts/node/supervisor_base.hpp"
#include "os/cgroup.hpp"

namespace allot::runtime {
namespace {

class supervisor final : public supervisor_base {
 public:
  explicit supervisor(parcel given) : supervisor_base{given}, streams_{std::move(given.files)} {
    // Orphans become our children, so the run is over exactly when we have none.
    checked(::prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt orphans");
  }

  void run() {
    const instant start_at = steady_time() + order_.delay;
    do {
      await(start_at);
      obey();
      if (!report_.notice.empty()) return;
    } while (steady_time() < start_at);

    start();
    while (reap()) {
      obey();
      if (!program_runs_) end_leftovers();
      enforce();
      await();
    }
    report_.trouble = read_some(trouble_.get());
    limit_log();
    if (std::ranges::any_of(cgroups_, &cgroup::ran_out_of_memory)) {
      report_.out_of_memory = true;
      log(fmt::format("a process was killed for lack of memory; the job's limit is {}",
                      memory_text(order_.memory_gib)));
    }
    for (const cgroup& group : cgroups_) group.remove();
    report_.ended = wall_time();
    save();
  }

 private:
  [[nodiscard]] bool program_runs() const override { return program_runs_; }

  void start() {
    pipe_ends trouble = open_pipe();
    report_.started = true;
    checked(save() ? 0 : -1, "cannot record the start");
    try {
      program_ = spawn(
          order_.what, {streams_.at(0).get(), streams_.at(1).get(), streams_.at(2).get()},
          [this] {
            for (const cgroup& group : cgroups_) group.enter();
            bind_to(order_.near);
            ::umask(order_.umask);
            if (order_.terminal) ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);
          },
          trouble.write.get());
    } catch (const std::system_error&) {
      report_.started = false;
      save();
      throw;
    }
    program_runs_ = true;
    trouble_ = std::move(trouble.read);
    streams_.clear();
    start_clock();
  }

  /// Whether any process is left.
  bool reap() {
    int status = 0;
    pid_t gone = 0;
    while ((gone = ::waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      if (gone == program_ && std::exchange(program_runs_, false)) {
        report_.exit_code = exit_code_of(status);
      }
    }
    return gone == 0;
  }

  std::vector<descriptor> streams_;
  std::vector<cgroup> cgroups_{order_.cgroups.begin(), order_.cgroups.end()};
  descriptor trouble_;
  bool program_runs_ = false;
};

[[noreturn]] void become_supervisor(parcel order) {
  ::setsid();
  // The daemon must see it when nobody reads its orders any more.
  ::dup2(STDOUT_FILENO, STDIN_FILENO);
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  if (order.body.has("deputy_for")) {
    ::prctl(PR_SET_NAME, "allot-deputy");
    run_deputy(std::move(order));
  } else {
    ::prctl(PR_SET_NAME, supervisor_name);
    supervisor{std::move(order)}.run();
  }
  ::_exit(0);
}

}  // namespace

int supervise() {
  ::closefrom(STDERR_FILENO + 1);
  ::prctl(PR_SET_NAME, "allot-launch");
  static_cast<void>(std::signal(SIGCHLD, SIG_IGN));
  // If an order is not whole, or the fork fails, nothing is started, and the report shows that.
  while (std::optional<parcel> order = receive_parcel(STDIN_FILENO)) {
    if (::fork() == 0) become_supervisor(*std::move(order));
  }
  return 0;
}

}  // namespace allot::runtime
