#include "node/supervisor.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <sstream>

#include "cli/command.hpp"
#include "control/wire.hpp"
#include "node/process_tree.hpp"
#include "node/run_order.hpp"

namespace allot::runtime {
namespace {

/// For what a program leaves behind when it ends by itself, such as a `tee` with more to write.
constexpr duration leftover_grace = std::chrono::seconds{2};
/// A process can fork while others are being killed, so killing is repeated.
constexpr duration kill_interval = std::chrono::milliseconds{100};

/// Deadlines use this clock, which nobody can set.
instant steady_time() {
  return std::chrono::floor<instant>(std::chrono::steady_clock::now().time_since_epoch());
}

descriptor catch_supervisor_signals() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
  return descriptor{checked(::signalfd(-1, &all, SFD_NONBLOCK), "cannot catch signals")};
}

class supervisor {
 public:
  explicit supervisor(parcel given)
      : order_{run_order::decode(given.body)}, files_{std::move(given.files)} {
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
      const instant now = steady_time();
      if (!program_runs_ && kill_at_ == never) stop(std::min(order_.grace, leftover_grace));
      if (now >= limit_at_) {
        limit_at_ = never;
        give_notice(std::string{time_limit_notice}, order_.grace);
      }
      if (now >= kill_at_) {
        signal_descendants(SIGKILL, program_);
        kill_at_ = now + kill_interval;
      }
      await(std::min(limit_at_, kill_at_));
    }
    report_.trouble = read_some(trouble_.get());
    report_.ended = wall_time();
    save();
  }

 private:
  [[nodiscard]] int commands() const { return files_.at(0).get(); }
  void save() const { static_cast<void>(report_.write(files_.at(1).get())); }

  void start() {
    pipe_ends trouble = open_pipe();
    report_.started = true;
    checked(report_.write(files_.at(1).get()) ? 0 : -1, "cannot record the start");
    try {
      program_ = spawn(
          order_.what, {files_.at(2).get(), files_.at(3).get(), files_.at(4).get()},
          [this] {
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
    files_.resize(2);
    if (order_.time_limit) limit_at_ = steady_time() + *order_.time_limit;
  }

  void await(instant until) {
    std::array<pollfd, 2> files{{{commands(), POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
    const duration wait = std::clamp<duration>(until - steady_time(), {}, std::chrono::hours{24});
    ::poll(files.data(), files.size(), static_cast<int>(wait.count()));
    for (signalfd_siginfo caught{}; ::read(signals_.get(), &caught, sizeof caught) > 0;) {
      if (caught.ssi_signo == SIGTERM) give_notice(std::string{shutdown_notice}, order_.grace);
    }
  }

  void obey() {
    std::istringstream lines{read_rest(commands())};
    std::string why;
    std::int64_t number = 0;
    for (std::string verb; lines >> verb;) {
      if (verb == "notice" && lines >> why >> number) give_notice(why, duration{number});
      if (verb == "signal" && lines >> number && program_runs_) {
        ::kill(-program_, static_cast<int>(number));
      }
    }
  }

  /// The first reason stands, but a job that is cancelled must not be queued again.
  void give_notice(const std::string& why, duration grace) {
    const bool ended_by_itself = report_.started && !program_runs_ && report_.notice.empty();
    if (!ended_by_itself && (report_.notice.empty() || why == to_string(cause::cancelled))) {
      report_.notice = why;
      report_.deadline = std::min(report_.deadline.value_or(never), wall_time() + grace);
      save();
    }
    if (report_.started) stop(grace);
  }

  void stop(duration grace) {
    if (kill_at_ == never) {
      signal_descendants(SIGTERM, program_);
      signal_descendants(SIGCONT, program_);
    }
    kill_at_ = std::min(kill_at_, steady_time() + grace);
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

  run_order order_;
  std::vector<descriptor> files_;
  descriptor signals_ = catch_supervisor_signals();
  descriptor trouble_;
  run_report report_{.supervisor = ::getpid()};
  pid_t program_ = 0;
  bool program_runs_ = false;
  instant limit_at_ = never;
  instant kill_at_ = never;
};

[[noreturn]] void become_supervisor(parcel order) {
  ::setsid();
  ::prctl(PR_SET_NAME, "allot-run");
  // The daemon must see it when nobody reads its orders any more.
  ::dup2(STDOUT_FILENO, STDIN_FILENO);
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  supervisor{std::move(order)}.run();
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
