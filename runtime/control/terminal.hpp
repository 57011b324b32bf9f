#pragma once

#include <termios.h>

#include "control/descriptor.hpp"

namespace allot::runtime {

/// A pty for a job, set up like this process's own terminal.
class job_terminal {
 public:
  /// Whether stdin and stdout are a terminal, and this process is in its foreground.
  [[nodiscard]] static bool is_possible();

  job_terminal();
  job_terminal(const job_terminal&) = delete;
  job_terminal& operator=(const job_terminal&) = delete;
  ~job_terminal() { pass_keys(false); }

  /// Our end, which never blocks, and the job's.
  [[nodiscard]] int ours() const { return ours_.get(); }
  [[nodiscard]] int theirs() const { return theirs_.get(); }

  /// While on, every key is the job's, Ctrl-C included.
  void pass_keys(bool on);
  void copy_size() const;

 private:
  termios usual_{};
  bool passing_ = false;
  descriptor ours_;
  descriptor theirs_;
};

}  // namespace allot::runtime
