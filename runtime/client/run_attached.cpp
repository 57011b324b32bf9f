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
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGWINCH}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction now {};
    ::sigaction(number, nullptr, &now);
    if (now.sa_handler != SIG_IGN || number == SIGINT) ::sigaddset(&caught, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &caught, nullptr);
  return descriptor{checked(::signalfd(-1, &caught, SFD_CLOEXEC), "cannot catch signals")};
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
      std::array<pollfd, 5> files{
          {{call_->socket(), POLLIN, 0},
           {signals_.get(), POLLIN, 0},
           {typing ? STDIN_FILENO : -1, POLLIN, 0},
           {output(), static_cast<short>(keys_.empty() ? POLLIN : POLLIN | POLLOUT), 0},
           {err_.read.get(), POLLIN, 0}}};
      const bool away = call_->socket() < 0;
      ::poll(files.data(), files.size(),
             away ? static_cast<int>(daemon_call::redial_pause.count()) : -1);
      if (away) call_->redial(running_ ? forever : restart_time);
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
    const bool passes = number == SIGINT || number == SIGQUIT;
    const bool stays = running_ && (passes || (number == SIGTERM && !std::exchange(told_, true)));
    try {
      const message job = message{}.add("id", call_->body().text("id")).add("signal", number);
      if (stays && daemon_call{state_, passes ? "signal" : "cancel", job}.finish() == 0) return;
    } catch (const no_daemon& failure) {
      comment(failure.what());
    }
    exit_code_ = 128 + number;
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
  std::optional<int> exit_code_;
};

}  // namespace

int run_attached(const std::optional<std::string>& state, message job) {
  fill_standard_streams();
  return attached_client{state, std::move(job)}.run();
}

}  // namespace allot::runtime
