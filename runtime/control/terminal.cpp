#include "control/terminal.hpp"

#include <pty.h>

namespace allot::runtime {

bool job_terminal::is_possible() {
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDOUT_FILENO) == 0) return false;
  // A terminal that controls no session has no foreground.
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  return foreground <= 0 || foreground == ::getpgrp();
}

job_terminal::job_terminal() {
  checked(::tcgetattr(STDIN_FILENO, &usual_), "cannot read the terminal's settings");
  int ours = -1;
  int theirs = -1;
  checked(::openpty(&ours, &theirs, nullptr, &usual_, nullptr), "cannot open a pty");
  ours_ = descriptor{ours};
  theirs_ = descriptor{theirs};
  never_block(ours);
  copy_size();
}

void job_terminal::pass_keys(bool on) {
  if (std::exchange(passing_, on) == on) return;
  termios settings = usual_;
  if (on) ::cfmakeraw(&settings);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &settings);
}

void job_terminal::copy_size() const {
  winsize size{};
  if (::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) ::ioctl(ours(), TIOCSWINSZ, &size);
}

}  // namespace allot::runtime
