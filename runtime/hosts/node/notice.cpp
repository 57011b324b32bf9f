#include "hosts/node/notice.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace allot::runtime {
namespace {

/// For the reader of a pipe to write out the last words of a listener.
constexpr duration drain_time = std::chrono::seconds{2};
/// Each look reads all of /proc, so they grow rarer as a save goes on.
constexpr duration least_look_interval = std::chrono::milliseconds{20};
constexpr duration most_look_interval = std::chrono::seconds{1};

bool waits_like_a_shell(const seen_process& one) {
  return one.threads == 1 && one.catches(SIGCHLD);
}

/// A shell starts what it does not wait for with SIGINT and SIGQUIT ignored. That says nothing if
/// the shell was started so itself.
bool is_in_background(const seen_process& one, const seen_process& script) {
  return one.ignores(SIGQUIT) && !script.ignores(SIGINT);
}

/// For such a trap bash catches every fatal signal, and then runs it without waiting for anything.
bool has_exit_trap(const seen_process& script) { return script.catches(SIGXCPU); }

void send_and_wake(const seen_process& one, int signal) {
  ::kill(one.id, signal);
  ::kill(one.id, SIGCONT);
}

}  // namespace

notice::notice(pid_t supervisor, int signal, instant now, duration grace)
    : supervisor_{supervisor}, signal_{signal}, began_{now}, grace_{grace} {
  look();
  expected_ = std::ranges::any_of(
      family_, [this](const seen_process& one) { return !is_script(one) && one.handles(signal_); });
}

int notice::signal() const {
  const auto traps = [this](const seen_process& one) { return has_trap_for_signal(one); };
  return expected_ || std::ranges::any_of(family_, traps) ? signal_ : SIGTERM;
}

instant notice::spread(instant now) {
  now_ = now;
  look_again_ = false;
  look();
  serve(nullptr);
  if (is_half_over()) {
    for (const seen_process& one : family_) {
      if (left_to_trap_.contains(one.name())) end(one);
    }
  }
  if (look_again_) return now;
  first_look_ = false;
  return now + std::clamp((now - began_) / 10, least_look_interval, most_look_interval);
}

void notice::look() {
  family_ = descendants_of(supervisor_);
  for (const seen_process& one : family_) parents_.insert(one.parent);
}

bool notice::is_half_over() const { return now_ - began_ >= grace_ / 2; }

/// A program may wait for its children as a shell does, but then has forked workers of its own.
bool notice::is_script(const seen_process& one) const {
  const auto is_worker = [&one](const seen_process& other) {
    return other.parent == one.id && other.forked && other.catches(SIGTERM) &&
           !waits_like_a_shell(other);
  };
  return waits_like_a_shell(one) && std::ranges::none_of(family_, is_worker);
}

/// It would signal each rank's whole process group, workers and all, and kill them 30 s later.
bool notice::is_torchrun(const seen_process& one) const {
  const std::string mark = "TORCHELASTIC_RUN_ID";
  const auto is_rank = [&](const seen_process& other) {
    return other.parent == one.id && other.has_variable(mark);
  };
  return std::ranges::any_of(family_, is_rank) && !one.has_variable(mark);
}

/// A shell catches SIGINT even with no trap, and if it waits for a program, may then go on to its
/// next line.
bool notice::has_trap_for_signal(const seen_process& script) const {
  return script.catches(signal_) && (signal_ != SIGINT || !parents_.contains(script.id));
}

bool notice::listens(const seen_process& one) const {
  // A program may drop its handler while it saves.
  if (told_.contains(one.name())) return true;
  if (dismissed_.contains(one.name()) || is_torchrun(one)) return false;
  if (!is_script(one)) return one.handles(expected_ ? signal_ : SIGTERM);
  return has_trap_for_signal(one) || one.catches(SIGTERM) || one.ignores(SIGTERM);
}

/// Returns whether there is a listener below `parent`.
bool notice::gather(pid_t parent, circle& found) {
  const std::size_t before = found.listeners.size();
  for (const seen_process& child : family_) {
    if (child.parent != parent) continue;
    const bool is_listener = listens(child);
    (is_listener ? found.listeners : found.others).push_back(&child);
    // A launcher with threads may be serving its children, as with the store of a process group.
    if (!is_listener && gather(child.id, found) && child.threads == 1) pause(child);
  }
  return found.listeners.size() > before;
}

/// With no script, this is the supervisor's circle.
void notice::serve(const seen_process* script) {
  const pid_t head = script != nullptr ? script->id : supervisor_;
  circle found;
  if (!gather(head, found)) return dismiss(script, std::move(found.others));

  drain_until_[head] = never;
  for (const seen_process* listener : found.listeners) {
    if (told_.contains(listener->name())) continue;
    if (!is_script(*listener)) {
      told_.insert(listener->name());
      // One that turns up later was left behind by another, and is only to end.
      send_and_wake(*listener, expected_ && first_look_ ? signal_ : SIGTERM);
    } else if (pause(*listener)) {
      // It may have started its next command since we looked.
      look_again_ = true;
    } else {
      serve(listener);
    }
  }
  // Programs in the background may be waiting for its trap. Any other wrapper, like `timeout` or a
  // clean-up on exit, would only spoil their save.
  const auto may_wait = [&](const seen_process* one) { return is_in_background(*one, *script); };
  if (script != nullptr && is_half_over() && !has_exit_trap(*script) &&
      std::ranges::any_of(found.listeners, may_wait)) {
    tell_script(*script);
    ::kill(script->id, SIGCONT);
  }
}

/// Ends a circle that has no listener left.
void notice::dismiss(const seen_process* script, std::vector<const seen_process*> others) {
  // A script's trap may write to its output, so what reads that stays as long as the script.
  const std::string output = script != nullptr ? script->pipe_at(STDOUT_FILENO) : "";
  std::erase_if(others, [&](const seen_process* one) {
    return dismissed_.contains(one->name()) ||
           (!output.empty() && one->pipe_at(STDIN_FILENO) == output);
  });
  const auto is_paused = [this](const seen_process* one) { return paused_.contains(one->name()); };
  const auto drains = [&](const seen_process* one) {
    return !is_paused(one) && !one->pipe_at(STDIN_FILENO).empty();
  };
  instant& until = drain_until_[script != nullptr ? script->id : supervisor_];
  // With no listener, the trap is how its programs were meant to hear.
  const bool trap_tells = script != nullptr && until == instant{};
  until = std::min(until, now_ + drain_time);
  const bool draining = now_ < until && std::ranges::any_of(others, drains);

  // Parents come first, so that none sees its child end and goes on.
  if (script != nullptr && !draining) tell_script(*script);
  for (const seen_process* one : others) {
    if (draining && (is_paused(one) || drains(one))) continue;
    if (trap_tells && is_in_background(*one, *script)) {
      left_to_trap_.insert(one->name());
    } else {
      end(*one);
    }
  }
  if (script != nullptr && !draining) ::kill(script->id, SIGCONT);
}

void notice::end(const seen_process& one) {
  if (dismissed_.insert(one.name()).second) send_and_wake(one, SIGTERM);
}

void notice::tell_script(const seen_process& script) {
  told_.insert(script.name());
  ::kill(script.id, has_trap_for_signal(script) ? signal_ : SIGTERM);
}

/// False if it has been paused before.
bool notice::pause(const seen_process& one) {
  if (!paused_.insert(one.name()).second) return false;
  ::kill(one.id, SIGSTOP);
  return true;
}

}  // namespace allot::runtime
