#pragma once

#include <allot/core/time.hpp>
#include <map>
#include <set>

#include "hosts/node/process_tree.hpp"

namespace allot::runtime {

/// Brings a notice to the processes of a run, in the order that lets them save.
///
/// A listener is a process that handles the signal, with no other such above it. It hears first,
/// and what is below it is its own affair, like a trainer's workers. All else may be serving it,
/// like a `tee`, so gets SIGTERM only when no listener is left. Those above it are paused
/// meanwhile, or a script would take its exit for the end of its work.
///
/// A shell passes no signal on. So where the listener is a script with a trap, the same is done
/// below it, and it hears last; with no listener there, it has half the grace to end its
/// background programs in its own way. Nor is torchrun a listener: its ranks are.
class notice {
 public:
  /// For the descendants of `supervisor`.
  notice(pid_t supervisor, int signal, instant now, duration grace);

  /// Signals those whose turn has come, once each. Returns when to call it again.
  [[nodiscard]] instant spread(instant now);

  /// The one that was asked for, or SIGTERM if nothing in the run handles that.
  [[nodiscard]] int signal() const;

 private:
  /// What is below the supervisor or a script, down to the listeners.
  struct circle {
    std::vector<const seen_process*> listeners{};
    std::vector<const seen_process*> others{};
  };

  void look();
  [[nodiscard]] bool is_half_over() const;
  [[nodiscard]] bool is_script(const seen_process& one) const;
  [[nodiscard]] bool is_torchrun(const seen_process& one) const;
  [[nodiscard]] bool has_trap_for_signal(const seen_process& script) const;
  [[nodiscard]] bool listens(const seen_process& one) const;

  bool gather(pid_t parent, circle& found);
  void serve(const seen_process* script);
  void dismiss(const seen_process* script, std::vector<const seen_process*> others);
  void end(const seen_process& one);
  void tell_script(const seen_process& script);
  bool pause(const seen_process& one);

  pid_t supervisor_;
  int signal_;
  instant began_;
  duration grace_;
  std::vector<seen_process> family_;
  /// Those that had a child at any look.
  std::set<pid_t> parents_;
  /// Whether a program handles `signal_`. If none does, they are served as for SIGTERM.
  bool expected_ = false;

  instant now_{};
  bool first_look_ = true;
  bool look_again_ = false;
  std::set<seen_process::key> paused_;
  std::set<seen_process::key> told_;
  std::set<seen_process::key> dismissed_;
  std::set<seen_process::key> left_to_trap_;
  /// For each circle that has had a listener, by its head: until when its pipes may drain.
  std::map<pid_t, instant> drain_until_;
};

}  // namespace allot::runtime
