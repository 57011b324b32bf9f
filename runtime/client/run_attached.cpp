#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "client/call.hpp"
#include "client/commands.hpp"
#include "os/terminal.hpp"
#include "protocol/state_folder.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

descriptor catch_client_signals() {
  sigset_t caught;
  ::sigemptyset(&caught);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGWINCH}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction now {};
    ::sigaction(number, nullptr, &now);
    if (now.sa_handler != SIG_IGN || number == SIGINT) ::sigaddset(&caught, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &caught, nullptr);
  return descriptor{checked(::signalfd(-1, &caught, SFD_CLOEXEC), "cannot catch signals")};
}

/// The terminal that this process belongs to, if any.
descriptor own_terminal() {
  descriptor found{::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (!found && ::isatty(stream) != 0) found = descriptor{::fcntl(stream, F_DUPFD_CLOEXEC, 0)};
  }
  return found;
}

bool has_closed(const descriptor& terminal) {
  pollfd watched{terminal.get(), 0, 0};
  return ::poll(&watched, 1, 0) > 0;
}

/// The job writes to pipes or a pty of ours, so neither the daemon nor a restart of it is in the
/// way of the output. If we go, the daemon cancels the job.
class attached_client {
 public:
  attached_client(const std::optional<std::string>& state, message job) : state_{state} {
    if (job_terminal::is_possible()) terminal_.emplace();
    for (const pipe_ends* pipe : {&out_, &err_}) never_block(pipe->read.get());
    std::vector<int> streams{STDIN_FILENO, out_.write.get(), err_.write.get()};
    if (terminal_) {
      streams = {terminal_->theirs(), terminal_->theirs(),
                 chatty_ ? terminal_->theirs() : err_.write.get()};
    }
    job.add_flag("terminal", terminal_.has_value()).add_flag("chatty", chatty_);
    call_.emplace(state, "run", std::move(job), streams);
  }

  int run() {
    while (!exit_code_) {
      const bool typing = terminal_ && running_ && keys_.empty() && has_keys_;
      std::array<pollfd, 6> files{
          {{call_->socket(), POLLIN, 0},
           {signals_.get(), POLLIN, 0},
           {typing ? STDIN_FILENO : -1, POLLIN, 0},
           {output(), static_cast<short>(keys_.empty() ? POLLIN : POLLIN | POLLOUT), 0},
           {err_.read.get(), POLLIN, 0},
           {had_hangup_ ? own_terminal_.get() : -1, 0, 0}}};
      const bool away = call_->socket() < 0;
      const duration pause = away ? daemon_call::redial_pause : daemon_call::check_pause;
      ::poll(files.data(), files.size(), running_ && !away ? -1 : static_cast<int>(pause.count()));
      if (files[5].revents != 0) return 128 + SIGHUP;
      if (away) call_->redial(running_ ? forever : restart_time);
      if (!running_) call_->check_alive();
      if (files[0].revents != 0) {
        hear_daemon();
        continue;
      }
      if (files[1].revents != 0) hear_signal();
      pass_keys(files[2].revents != 0);
      copy_output();
    }
    return *exit_code_;
  }

 private:
  [[nodiscard]] int output() const { return terminal_ ? terminal_->ours() : out_.read.get(); }

  void hear_daemon() {
    std::optional<parcel> part = call_->receive();
    if (!part) return comment("the daemon has gone; waiting for it to come back");
    const message& body = part->body;
    if (body.has("id") && !call_->body().has("id")) call_->body().add("id", body.text("id"));
    if (!part->files.empty()) log_ = std::move(part->files.front());
    if (body.has("exit") || body.has("waiting")) {
      while (copy_output()) continue;
      set_running(false);
    }
    if (body.has("running")) set_running(true);
    for (const std::string& line : body.list("comment")) comment(line);
    if (!exit_code_) exit_code_ = show_answer(body);
  }

  void hear_signal() {
    signalfd_siginfo caught{};
    if (::read(signals_.get(), &caught, sizeof caught) != sizeof caught) return;
    const auto number = static_cast<int>(caught.ssi_signo);
    if (number == SIGWINCH) return terminal_ ? terminal_->copy_size() : void();
    if (number == SIGUSR1 || number == SIGUSR2) {
      if (!tell_daemon("signal", number))
        comment("the signal is lost, since the job is not reached");
      return;
    }
    // A shell may send its SIGHUP just before the terminal closes, so that is watched from now on.
    had_hangup_ = had_hangup_ || number == SIGHUP;
    const bool passes =
        number == SIGINT || number == SIGQUIT || (number == SIGHUP && !has_closed(own_terminal_));
    const bool cancels = number == SIGTERM && !std::exchange(told_, true);
    if ((passes || cancels) && tell_daemon(passes ? "signal" : "cancel", number)) return;
    exit_code_ = 128 + number;
  }

  /// False unless the job runs, and the daemon has done it.
  bool tell_daemon(std::string_view command, int signal) try {
    const message job = message{}.add("id", call_->body().text("id")).add("signal", signal);
    return running_ && daemon_call{state_, command, job}.finish() == 0;
  } catch (const no_daemon& failure) {
    comment(failure.what());
    return false;
  }

  void set_running(bool running) {
    running_ = running;
    if (terminal_) terminal_->pass_keys(running);
  }

  void pass_keys(bool typed) {
    if (typed) keys_ = read_some(STDIN_FILENO);
    if (typed && keys_.empty()) has_keys_ = false;
    const ssize_t taken = keys_.empty() ? 0 : ::write(output(), keys_.data(), keys_.size());
    if (taken > 0) keys_.erase(0, static_cast<std::size_t>(taken));
  }

  /// Whether there was any.
  bool copy_output() {
    bool any = false;
    for (const auto& [from, to] :
         {std::pair{output(), STDOUT_FILENO}, std::pair{err_.read.get(), STDERR_FILENO}}) {
      const std::string text = read_some(from);
      any = any || !text.empty();
      // A full disk costs the log, and not the job.
      if (log_) write_all(log_.get(), text);
      if (!write_all(to, text)) exit_code_ = errno == EPIPE ? 128 + SIGPIPE : exit_failure;
    }
    return any;
  }

  void comment(const std::string& line) const {
    const bool raw = terminal_ && running_;
    if (chatty_) write_all(STDERR_FILENO, "allot: " + printable(line) + (raw ? "\r\n" : "\n"));
  }

  std::optional<std::string> state_;
  descriptor signals_ = catch_client_signals();
  descriptor own_terminal_ = own_terminal();
  pipe_ends out_ = open_pipe();
  pipe_ends err_ = open_pipe();
  std::optional<job_terminal> terminal_;
  std::optional<daemon_call> call_;
  descriptor log_;
  /// Typed, and not yet taken by the pty.
  std::string keys_;
  /// Comments are for people, and would only soil a script's stderr.
  bool chatty_ = ::isatty(STDERR_FILENO) != 0;
  bool has_keys_ = true;
  bool running_ = false;
  bool told_ = false;
  bool had_hangup_ = false;
  std::optional<int> exit_code_;
};

}  // namespace

int run_attached(const std::optional<std::string>& state, message job) {
  fill_standard_streams();
  return attached_client{state, std::move(job)}.run();
}

}  // namespace allot::runtime
