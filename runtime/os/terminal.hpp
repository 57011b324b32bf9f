#pragma once

#include <pty.h>
#include <termios.h>

#include "os/descriptor.hpp"

namespace allot::runtime {

/// A pty for a job, set up like this process's own terminal.
class job_terminal {
 public:
  /// Whether stdin and stdout are a terminal, and this process is in its foreground.
  [[nodiscard]] static bool is_possible() {
    if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDOUT_FILENO) == 0) return false;
    // A terminal that controls no session has no foreground.
    const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
    return foreground <= 0 || foreground == ::getpgrp();
  }

  job_terminal() {
    checked(::tcgetattr(STDIN_FILENO, &usual_), "cannot read the terminal's settings");
    int ours = -1;
    int theirs = -1;
    checked(::openpty(&ours, &theirs, nullptr, &usual_, nullptr), "cannot open a pty");
    ours_ = descriptor{ours};
    theirs_ = descriptor{theirs};
    never_block(ours);
    copy_size();
  }

  ~job_terminal() { pass_keys(false); }

  /// Our end, which never blocks, and the job's.
  [[nodiscard]] int ours() const { return ours_.get(); }
  [[nodiscard]] int theirs() const { return theirs_.get(); }

  /// While on, every key is the job's, Ctrl-C included.
  void pass_keys(bool on) {
    if (std::exchange(passing_, on) == on) return;
    termios settings = usual_;
    if (on) ::cfmakeraw(&settings);
    ::tcsetattr(STDIN_FILENO, TCSANOW, &settings);
  }

  void copy_size() const {
    winsize size{};
    if (::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) ::ioctl(ours(), TIOCSWINSZ, &size);
  }

 private:
  termios usual_{};
  bool passing_ = false;
  descriptor ours_;
  descriptor theirs_;
};

}  // namespace allot::runtime
