#include "daemon/balancer_feed.hpp"

#include <fmt/core.h>

#include <iterator>
#include <sstream>

#include "daemon/event_log.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr duration balancer_command_limit = std::chrono::seconds{30};
constexpr duration slow_balancer_call = std::chrono::seconds{5};
constexpr duration pause_while_draining = std::chrono::milliseconds{250};
constexpr duration pause_after_failure = std::chrono::seconds{1};
constexpr std::size_t most_balancer_output = 1 << 20;

/// Empty if it worked. A script's reason is in its last line.
std::string balancer_failure(const command_result& result) {
  if (result.timed_out) return "it took over " + to_string(balancer_command_limit);
  if (result.exit_code == 0) return "";
  const std::string said = result.err.substr(0, result.err.find_last_not_of("\r\n") + 1);
  return fmt::format("it exited with {}{}", result.exit_code,
                     said.empty() ? "" : ": " + printable(said.substr(said.rfind('\n') + 1, 200)));
}

}  // namespace

balancer_feed::balancer_feed(event_loop& loop, const serve_config& config, host& served)
    : loop_{loop}, config_{config}, host_{served} {
  host_.roster().on_change = [this] { update(); };
}

balancer_feed::~balancer_feed() {
  host_.roster().on_change = [] {};
}

void balancer_feed::update() {
  for (const service_program& program : config_.options.services) {
    if (program.balancer_command.empty()) {
      balancers_.erase(program.name);
      continue;
    }
    const std::optional<std::vector<std::string>> list = host_.roster().list_of(program.name);
    const balancer& one = balancers_[program.name];
    if (!list || one.running_since) continue;
    std::vector<std::string> command = program.balancer_command;
    command.insert(command.end(), list->begin(), list->end());
    if (!one.is_due && command == one.command) continue;
    launch what{.command = std::move(command), .folder = config_.folder()};
    set_variable(what.environment, "ALLOT_SERVICE", program.name);
    call(program.name, what);
  }
}

void balancer_feed::call(const std::string& service, const launch& what) {
  balancer& one = balancers_[service];
  one = {.command = what.command,
         .running_since = wall_time(),
         .is_due = false,
         .trouble = one.trouble};
  host_.roster().list_sent(service);
  const auto done = [this, service](const command_result& result) { conclude(service, result); };
  try {
    one.call = run_in_background(loop_, what, balancer_command_limit, most_balancer_output, done);
  } catch (const std::runtime_error& failure) {
    const command_result result{.exit_code = 126, .err = failure.what()};
    one.call = loop_.after({}, [done, result] { done(result); });
  }
}

void balancer_feed::conclude(const std::string& service, const command_result& result) {
  balancer& one = balancers_[service];
  one.running_since.reset();
  duration pause = config_.options.services[config_.find_service(service).value()].balancer_every;
  std::string trouble = balancer_failure(result);
  if (trouble.empty()) {
    std::istringstream printed{result.out};
    const std::vector<std::string> busy{std::istream_iterator<std::string>{printed}, {}};
    if (host_.roster().list_taken(service, busy)) pause = std::min(pause, pause_while_draining);
    if (!one.trouble.empty()) log_event("the balancer of " + in_quotes(service) + " has its list");
  } else {
    host_.roster().list_refused(service);
    trouble = "the balancer_command of " + in_quotes(service) + " fails: " + trouble;
    if (trouble != one.trouble) log_event(trouble);
    pause = std::min(pause, pause_after_failure);
  }
  one.trouble = trouble;
  one.next_call = loop_.after(pause, [this, &one] {
    one.is_due = true;
    update();
  });
  host_.wake();
  update();
}

std::vector<std::string> balancer_feed::warnings() const {
  std::vector<std::string> all;
  const instant now = wall_time();
  for (const auto& [service, one] : balancers_) {
    const duration taken = now - one.running_since.value_or(now);
    if (!one.trouble.empty()) {
      all.push_back(one.trouble);
    } else if (taken > slow_balancer_call) {
      all.push_back(fmt::format("the balancer_command of {} has been running for {}",
                                in_quotes(service), rough_length(taken)));
    }
  }
  return all;
}

}  // namespace allot::runtime
