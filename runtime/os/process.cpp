#include "os/process.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <limits>

#include "os/limits.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// The one file that a child has beside its streams: `trouble` until its exec, or a fork's result.
constexpr int extra_file = 3;

/// `what` is for stderr, and `without_path` for `trouble`.
[[noreturn]] void give_up(std::string_view what, std::string_view without_path,
                          std::string_view why, int code) {
  write_all(STDERR_FILENO, "allot: ");
  for (const std::string_view part : {what, why}) write_all(STDERR_FILENO, part);
  write_all(STDERR_FILENO, "\n");
  for (const std::string_view part : {without_path, why}) write_all(extra_file, part);
  ::_exit(code);
}

[[noreturn]] void give_up(std::string_view what, std::string_view without_path) {
  give_up(what, without_path, ::strerrordesc_np(errno), errno == ENOENT ? 127 : 126);
}

void keep_only(std::array<int, 4> files) {
  // They go out of the way first, since one may stand where another is to go.
  for (int& file : files)
    file = ::fcntl(file >= 0 ? file : ::open("/dev/null", O_RDWR), F_DUPFD, 4);
  // Or it would write to whichever of its parent's files has that place.
  if (std::ranges::count(files, -1) > 0) ::_exit(126);
  for (int place = 0; const int file : files) ::dup2(file, place++);
  ::fcntl(extra_file, F_SETFD, FD_CLOEXEC);
  ::closefrom(4);
}

bool become(const identity& user) {
  if (::geteuid() != 0) {
    errno = EPERM;
    return user.uid == ::geteuid();
  }
  return ::setgroups(user.groups.size(), user.groups.data()) == 0 && ::setgid(user.gid) == 0 &&
         ::setuid(user.uid) == 0;
}

bool send_output_to(const std::string& path) {
  const descriptor file{::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY, 0666)};
  return file && ::dup2(file.get(), STDOUT_FILENO) >= 0 && ::dup2(file.get(), STDERR_FILENO) >= 0;
}

void default_signals() {
  for (int number = 1; number < NSIG; ++number) static_cast<void>(std::signal(number, SIG_DFL));
  const sigset_t none{};
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

/// The child has every signal blocked: until it has reset them, they would run this process's
/// handlers.
pid_t fork_quietly() {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t child = ::fork();
  if (child != 0) ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return checked(child, "cannot start a process");
}

void die_with(pid_t parent) {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent) ::_exit(126);
}

/// A child whose output the loop collects.
struct background_command {
  struct output {
    descriptor pipe{};
    subscription watch{};
  };

  ~background_command() { kill(); }

  void kill() const {
    if (child <= 0) return;
    ::kill(child, SIGKILL);
    ::kill(-child, SIGKILL);
  }

  void collect(event_loop& loop, output& from, descriptor pipe, std::string& text) {
    never_block(pipe.get());
    from.pipe = std::move(pipe);
    from.watch = loop.when_ready(from.pipe.get(), [this, &from, &text] {
      errno = 0;
      const std::string more = read_some(from.pipe.get());
      if (more.empty() && errno != EAGAIN) from.watch.reset();
      text += more;
      if (text.size() > max_bytes) kill();
    });
  }

  /// Where pages are large, a pipe holds more than one read takes.
  void collect_rest(const output& from, std::string& text) const {
    for (std::string more;
         text.size() <= max_bytes && !(more = read_some(from.pipe.get())).empty();)
      text += more;
  }

  pid_t child = 0;
  std::size_t max_bytes = 0;
  command_result result;
  output out;
  output err;
  subscription deadline;
};

/// `start` makes the child, given the files for its output and its errors.
subscription follow_child(event_loop& loop, const std::function<pid_t(int, int)>& start,
                          duration limit, std::size_t max_bytes,
                          std::function<void(command_result)> done) {
  const auto state = std::make_shared<background_command>();
  background_command& command = *state;
  pipe_ends out = open_pipe();
  pipe_ends err = open_pipe();
  command.max_bytes = max_bytes;
  command.child = start(out.write.get(), err.write.get());
  loop.when_exited(command.child, [weak = std::weak_ptr{state}, done = std::move(done)](int code) {
    const std::shared_ptr<background_command> ended = weak.lock();
    if (!ended) return;
    ::kill(-std::exchange(ended->child, 0), SIGKILL);
    ended->result.exit_code = code;
    ended->collect_rest(ended->out, ended->result.out);
    ended->collect_rest(ended->err, ended->result.err);
    ended->out = {};
    ended->err = {};
    ended->deadline.reset();
    done(std::move(ended->result));
  });
  command.collect(loop, command.out, std::move(out.read), command.result.out);
  command.collect(loop, command.err, std::move(err.read), command.result.err);
  command.deadline = loop.after(limit, [&command] {
    command.result.timed_out = true;
    command.kill();
  });
  return state;
}

/// It must not return or unwind into the frames that it shares with its parent.
[[noreturn]] void work_and_exit(const std::function<std::string()>& work) noexcept {
  ::_exit(write_all(extra_file, work()) ? 0 : 1);
}

}  // namespace

std::vector<std::string> own_environment() {
  std::vector<std::string> all;
  for (char** next = environ; *next != nullptr; ++next) all.emplace_back(*next);
  return all;
}

std::string environment_value(std::string_view name) {
  // Nothing in allot changes its own environment.
  const char* value = std::getenv(std::string{name}.c_str());  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

void unset_variable(std::vector<std::string>& environment, std::string_view name) {
  const std::string start = std::string{name} + "=";
  std::erase_if(environment, [&](const std::string& next) { return next.starts_with(start); });
}

void set_variable(std::vector<std::string>& environment, std::string_view name,
                  std::string_view value) {
  unset_variable(environment, name);
  environment.push_back(std::string{name}.append("=").append(value));
}

int exit_code_of(int status) {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

pid_t spawn(const launch& what, std::array<int, 3> streams, const std::function<void()>& prepare,
            int trouble) {
  std::vector<char*> arguments = c_strings(what.command);
  std::vector<char*> variables = c_strings(what.environment);
  const std::string no_folder =
      "cannot enter the folder " + printable(in_quotes(what.folder)) + ": ";
  const std::string no_program = "cannot run " + printable(in_quotes(what.command.at(0))) + ": ";
  const std::string no_output = "cannot write " + printable(in_quotes(what.output)) + ": ";
  const pid_t parent = ::getpid();
  if (const pid_t child = fork_quietly(); child != 0) return child;
  ::setsid();
  keep_only({streams[0], streams[1], streams[2], trouble});
  try {
    if (prepare) prepare();
  } catch (const std::system_error& failure) {
    give_up("", "", failure.what(), 126);
  }
  adopt_limits(what.limits);
  // The user comes first, so that root never touches a path that somebody else chose.
  constexpr std::string_view no_user = "cannot change to its user: ";
  if (what.user && !become(*what.user)) give_up(no_user, no_user);
  die_with(parent);
  default_signals();
  if (::chdir(what.folder.c_str()) != 0) give_up(no_folder, "cannot enter its folder: ");
  if (!what.output.empty() && !send_output_to(what.output)) {
    give_up(no_output, "cannot write its output file: ");
  }
  environ = variables.data();
  ::execvp(arguments[0], arguments.data());
  give_up(no_program, "cannot run its program: ");
}

subscription run_in_background(event_loop& loop, const launch& what, duration limit,
                               std::size_t max_bytes, std::function<void(command_result)> done) {
  const auto start = [&what](int out, int err) { return spawn(what, {-1, out, err}); };
  return follow_child(loop, start, limit, max_bytes, std::move(done));
}

subscription run_in_fork(event_loop& loop, const char* name,
                         const std::function<std::string()>& work,
                         std::function<void(command_result)> done) {
  const auto start = [&, parent = ::getpid()](int out, int err) {
    if (const pid_t child = fork_quietly(); child != 0) return child;
    // The parent may have no file to spare.
    for (int file = 0; file < std::min(out, err); ++file) ::close(file);
    // Whatever `work` prints must stay out of its result.
    keep_only({-1, -1, err, out});
    die_with(parent);
    default_signals();
    ::prctl(PR_SET_NAME, name);
    work_and_exit(work);
  };
  return follow_child(loop, start, forever, std::numeric_limits<std::size_t>::max(),
                      std::move(done));
}

}  // namespace allot::runtime
