#include "hosts/node/event_commands.hpp"

#include <algorithm>
#include <utility>

#include "os/console.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr std::size_t most_commands_at_once = 64;
constexpr std::size_t most_waiting_commands = 100'000;
constexpr std::size_t most_command_output = std::size_t{1} << 20;
constexpr duration command_lead = std::chrono::seconds{1};

/// With the last line that it printed on stderr.
std::string command_failure(const command_result& result, duration limit) {
  std::string how = "it exited with " + std::to_string(result.exit_code);
  if (result.timed_out) how = "it was killed after " + to_string(limit);
  if (std::max(result.out.size(), result.err.size()) > most_command_output) {
    how = "it was killed for printing over 1 MiB";
  }
  const std::string said = result.err.substr(0, result.err.find_last_not_of('\n') + 1);
  return said.empty() ? how : how + ": " + said.substr(said.rfind('\n') + 1, 500);
}

void report_failure(const event_commands::task& failed, const std::string& how) try {
  failed.failed(how);
} catch (const std::runtime_error& worse) {
  tell(worse.what());
}

}  // namespace

void event_commands::add(task next) {
  if (waiting_.size() >= most_waiting_commands) {
    return report_failure(next, "it was not run, since 100,000 others wait");
  }
  waiting_.push_back(std::move(next));
  look_soon();
}

void event_commands::abandon() {
  for (const under_way& one : std::exchange(running_, {})) {
    report_failure(one.what, "it was killed, since the daemon stopped");
  }
  for (const task& next : std::exchange(waiting_, {})) {
    report_failure(next, "it was not run, since the daemon stopped");
  }
}

/// A fork takes a moment, so each has its own turn of the loop.
void event_commands::look_soon() {
  if (!next_look_) next_look_ = loop_.after({}, [this] { start_next(); });
}

void event_commands::start_next() {
  next_look_.reset();
  if (running_.size() >= most_commands_at_once) return;
  const auto found = std::ranges::find_if(waiting_, [this](const task& next) {
    return std::ranges::none_of(
        running_, [&](const under_way& one) { return one.lead && one.what.job == next.job; });
  });
  if (found == waiting_.end()) return;
  const task next = std::move(*found);
  waiting_.erase(found);
  start(next);
  look_soon();
}

void event_commands::start(const task& next) {
  const auto place = running_.insert(running_.end(), {next});
  const auto done = [this, place](const command_result& result) {
    const task& ended = place->what;
    if (result.exit_code != 0) report_failure(ended, command_failure(result, ended.limit));
    running_.erase(place);
    look_soon();
  };
  try {
    place->process = run_in_background(loop_, next.make(), next.limit, most_command_output, done);
  } catch (const std::runtime_error& failure) {
    running_.erase(place);
    return report_failure(next, failure.what());
  }
  place->lead = loop_.after(command_lead, [this, place] {
    look_soon();
    place->lead.reset();
  });
}

}  // namespace allot::runtime
