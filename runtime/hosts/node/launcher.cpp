#include "hosts/node/launcher.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "hosts/node/process_tree.hpp"
#include "hosts/node/supervisor.hpp"
#include "protocol/wire.hpp"

namespace allot::runtime {
namespace {

std::string fifo_path(const std::string& run) { return run + ".fifo"; }
std::string report_path(const std::string& run) { return run + ".report"; }
std::string deputy_path(const std::string& run) { return run + ".deputy"; }

descriptor open_fifo(const std::string& run, int access) {
  return descriptor{::open(fifo_path(run).c_str(), access | O_NONBLOCK | O_CLOEXEC)};
}

}  // namespace

run_link run_link::create(std::string path) {
  const std::string what = "cannot write " + report_path(path);
  run_link made;
  made.path_ = std::move(path);
  made.remove_files();
  checked(::mkfifo(fifo_path(made.path_).c_str(), 0600), what);
  made.theirs_ = {
      open_fifo(made.path_, O_RDWR),
      descriptor{::open(report_path(made.path_).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)}};
  made.commands_ = open_fifo(made.path_, O_WRONLY);
  const bool ready = made.commands_ && made.theirs_[1] && run_report{}.write(made.theirs_[1].get());
  checked(ready ? 0 : -1, what);
  return made;
}

run_link run_link::find(std::string path) {
  run_link found;
  found.path_ = std::move(path);
  found.commands_ = open_fifo(found.path_, O_WRONLY);
  // Only these say that nobody reads it. To guess would hand out GPUs that are in use.
  if (!found.commands_ && errno != ENXIO && errno != ENOENT) {
    checked(found.commands_.get(), "cannot open " + fifo_path(found.path_));
  }
  if (::access(report_path(deputy_path(found.path_)).c_str(), F_OK) == 0) {
    found.deputy_ = std::make_unique<run_link>(find(deputy_path(found.path_)));
  }
  return found;
}

std::optional<run_report> run_link::report() const {
  std::string bytes = read_file(report_path(path_));
  if (bytes.empty()) return std::nullopt;
  run_report own = run_report::decode(std::move(bytes));
  const std::optional<run_report> given = deputy_ ? deputy_->report() : std::nullopt;
  if (given && !given->notice.empty() && own.why() != cause::cancelled) {
    own.notice = given->notice;
    own.deadline = given->deadline;
  }
  return own;
}

void run_link::give_notice(std::string_view why, duration grace) const {
  const std::string line = notice_command(why, grace);
  if (!deputy_ || !deputy_->send_line(line)) static_cast<void>(send_line(line));
}

void run_link::signal(int number) const {
  static_cast<void>(send_line(fmt::format("signal {}\n", number)));
}

void run_link::set_time_limit(duration from_start) const {
  static_cast<void>(send_line(fmt::format("limit {}\n", from_start.count())));
}

/// A supervisor that has gone, or does not read, must not hold up the daemon.
bool run_link::send_line(const std::string& line) const {
  return ::write(commands_.get(), line.data(), line.size()) >= 0;
}

void run_link::resume() const {
  const pid_t supervisor = report().value_or(run_report{}).supervisor;
  if (process_name(supervisor) == supervisor_name) ::kill(supervisor, SIGCONT);
}

void run_link::remove_files() const {
  ::unlink(fifo_path(path_).c_str());
  ::unlink(report_path(path_).c_str());
  if (deputy_) deputy_->remove_files();
}

launcher::launcher(event_loop& loop) : loop_{loop}, helper_{start_helper()} {}

void launcher::appoint_deputy(run_link& link, const run_order& order, const descriptor& log) {
  auto deputy = std::make_unique<run_link>(run_link::create(deputy_path(link.path_)));
  launch(*deputy, order, log, {link.lifeline()});
  link.deputy_ = std::move(deputy);
}

void launcher::launch(run_link& link, const run_order& order, const descriptor& log,
                      const std::vector<int>& streams) {
  const std::array<descriptor, 2> theirs = std::move(link.theirs_);
  std::vector<int> files{theirs[0].get(), theirs[1].get(), log.get()};
  files.insert(files.end(), streams.begin(), streams.end());
  const message body = order.encode();
  if (helper_ && send_parcel(helper_.get(), body, files)) return;
  // A helper that has had half of an order must not get another.
  helper_.reset();
  descriptor fresh = start_helper();
  checked(send_parcel(fresh.get(), body, files) ? 0 : -1, "cannot reach a supervisor");
  helper_ = std::move(fresh);
}

descriptor launcher::start_helper() {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "no socket");
  descriptor ours{ends[0]};
  const descriptor theirs{ends[1]};
  // A job's user can stop the helper when the daemon is not root.
  const timeval patience{5, 0};
  ::setsockopt(ours.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);

  // It takes neither the daemon's terminal nor its output, since supervisors outlive the daemon.
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, theirs.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t settings;
  ::posix_spawnattr_init(&settings);
  ::posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSID);
  std::string name = "allot";
  std::string argument{supervise_argument};
  const std::array<char*, 3> arguments{name.data(), argument.data(), nullptr};
  pid_t child = 0;
  // This is the daemon's own version, even after an upgrade has replaced the file.
  const int error =
      ::posix_spawn(&child, "/proc/self/exe", &files, &settings, arguments.data(), environ);
  ::posix_spawnattr_destroy(&settings);
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error{error, std::generic_category(), "cannot start a process"};
  loop_.when_exited(child);
  return ours;
}

}  // namespace allot::runtime
