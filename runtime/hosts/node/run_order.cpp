#include "hosts/node/run_order.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <allot/core/resources.hpp>
#include <cstring>

namespace allot::runtime {
namespace {

template <class Number>
std::vector<Number> numbers_in(const message& body, std::string_view name) {
  std::vector<Number> numbers;
  for (const std::string& next : body.list(name)) {
    numbers.push_back(static_cast<Number>(whole_number(next).value()));
  }
  return numbers;
}

/// In the scheduler's billionths, since a message holds whole numbers.
std::int64_t scaled(double amount) { return std::llround(amount * resource_scale); }

double amount_in(const message& body, std::string_view name) {
  return static_cast<double>(body.number(name).value_or(0)) / resource_scale;
}

}  // namespace

message run_order::encode() const {
  message body;
  body.add("uid", what.user.value().uid).add("gid", what.user->gid);
  body.add("group", what.user->groups).add("cpu", near.cpus).add("numa", near.numa_nodes);
  if (deputy_for != 0) body.add("deputy_for", deputy_for);
  return body.add("folder", what.folder)
      .add("output", what.output)
      .add("limit", what.limits)
      .add("umask", umask)
      .add("cpus", scaled(cpus))
      .add("memory", scaled(memory_gib))
      .add("cgroup", cgroups)
      .add("max_log_bytes", max_log_bytes)
      .add_flag("terminal", terminal)
      .add("delay", delay)
      .add("time_limit", time_limit)
      .add("grace", grace)
      .add("notice_signal", notice_signal)
      .add("argument", what.command)
      .add("variable", what.environment);
}

run_order run_order::decode(const message& body) {
  const identity user{static_cast<uid_t>(body.number("uid").value()),
                      static_cast<gid_t>(body.number("gid").value()),
                      numbers_in<gid_t>(body, "group")};
  return {.what = {body.list("argument"), body.list("variable"), body.text("folder"), user,
                   body.list("limit"), body.text("output")},
          .umask = static_cast<mode_t>(body.number("umask").value()),
          .near = {numbers_in<int>(body, "cpu"), numbers_in<int>(body, "numa")},
          .cpus = amount_in(body, "cpus"),
          .memory_gib = amount_in(body, "memory"),
          .cgroups = body.list("cgroup"),
          .max_log_bytes = body.number("max_log_bytes").value_or(0),
          .terminal = body.has("terminal"),
          .delay = body.time("delay").value(),
          .time_limit = body.time("time_limit"),
          .grace = body.time("grace").value(),
          .notice_signal = static_cast<int>(body.number("notice_signal").value_or(SIGTERM)),
          .deputy_for = static_cast<pid_t>(body.number("deputy_for").value_or(0))};
}

std::string signal_name(int number) { return std::string{"SIG"} + ::sigabbrev_np(number); }

std::string notice_command(std::string_view why, duration grace) {
  return fmt::format("notice {} {}\n", why, std::max(grace, duration::zero()).count());
}

cause run_report::why() const {
  cause named = cause::none;
  detail::each_cause([&](cause next) { named = to_string(next) == notice ? next : named; });
  return named;
}

std::string notice_reason(cause why) {
  return why == cause::none ? "its supervisor was told to stop" : detail::notice_text(why);
}

std::string run_report::reason() const {
  if (notice == time_limit_notice) return time_limit_reason;
  if (notice == unhealthy_notice) return "it failed its health check";
  return notice_reason(why());
}

std::string run_report::ending() const {
  if (!ended) return "the machine restarted or its supervisor was killed";
  if (!notice.empty()) return reason();
  if (out_of_memory && exit_code != 0) return memory_reason();
  return trouble.empty() ? "it exited with " + std::to_string(exit_code) : trouble;
}

std::string run_report::memory_reason() {
  return "it was killed for lack of memory; its log has the limit, which --memory sets";
}

bool run_report::write(int file) const {
  message body;
  body.add("supervisor", supervisor)
      .add_flag("orderly", orderly)
      .add_flag("takes_limits", takes_limits)
      .add_flag("started", started)
      .add("notice", notice)
      .add("deadline", deadline)
      .add("exit_code", exit_code)
      .add("ended", ended)
      .add_flag("out_of_memory", out_of_memory)
      .add("trouble", trouble);
  std::string bytes = body.bytes();
  bytes.resize(size);
  return ::pwrite(file, bytes.data(), size, 0) == ssize_t{size};
}

run_report run_report::decode(std::string bytes) {
  // No entry is empty, so two zeros begin the padding.
  bytes.resize(std::min(bytes.size(), bytes.find(std::string(2, '\0'))));
  const message body{std::move(bytes)};
  // A loss of power can leave anything here, which must not keep the daemon from starting.
  const auto number = [&](std::string_view name) { return whole_number(body.text(name)); };
  const auto time = [&](std::string_view name) {
    const instant given{number(name).value_or(-1)};
    return in_range(given) ? std::optional{given} : std::nullopt;
  };
  return {.supervisor = static_cast<pid_t>(number("supervisor").value_or(0)),
          .orderly = body.has("orderly"),
          .takes_limits = body.has("takes_limits"),
          .started = body.has("started"),
          .notice = body.text("notice"),
          .deadline = time("deadline"),
          .ended = time("ended"),
          .exit_code = static_cast<int>(number("exit_code").value_or(0)),
          .out_of_memory = body.has("out_of_memory"),
          .trouble = body.text("trouble")};
}

}  // namespace allot::runtime
