#include "node/run_order.hpp"

#include <unistd.h>

namespace allot::runtime {
namespace {

template <class Number>
void add_numbers(message& body, std::string_view name, const std::vector<Number>& numbers) {
  for (const Number next : numbers) body.add(name, next);
}

template <class Number>
std::vector<Number> numbers_in(const message& body, std::string_view name) {
  std::vector<Number> numbers;
  for (const std::string& next : body.list(name)) {
    numbers.push_back(static_cast<Number>(whole_number(next).value()));
  }
  return numbers;
}

}  // namespace

message run_order::encode() const {
  message body;
  body.add("uid", what.user.value().uid).add("gid", what.user->gid);
  add_numbers(body, "group", what.user->groups);
  add_numbers(body, "cpu", near.cpus);
  add_numbers(body, "numa", near.numa_nodes);
  return body.add("folder", what.folder)
      .add("umask", umask)
      .add_flag("terminal", terminal)
      .add("delay", delay)
      .add("time_limit", time_limit)
      .add("grace", grace)
      .add("argument", what.command)
      .add("variable", what.environment);
}

run_order run_order::decode(const message& body) {
  const identity user{static_cast<uid_t>(body.number("uid").value()),
                      static_cast<gid_t>(body.number("gid").value()),
                      numbers_in<gid_t>(body, "group")};
  return {.what = {body.list("argument"), body.list("variable"), body.text("folder"), user},
          .umask = static_cast<mode_t>(body.number("umask").value()),
          .near = {numbers_in<int>(body, "cpu"), numbers_in<int>(body, "numa")},
          .terminal = body.has("terminal"),
          .delay = body.time("delay").value(),
          .time_limit = body.time("time_limit"),
          .grace = body.time("grace").value()};
}

cause run_report::why() const {
  for (int next = 0; next <= static_cast<int>(cause::cancelled); ++next) {
    if (to_string(static_cast<cause>(next)) == notice) return static_cast<cause>(next);
  }
  return cause::none;
}

bool run_report::write(int file) const {
  message body;
  body.add("supervisor", supervisor)
      .add_flag("started", started)
      .add("notice", notice)
      .add("deadline", deadline)
      .add("exit_code", exit_code)
      .add("ended", ended)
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
          .started = body.has("started"),
          .notice = body.text("notice"),
          .deadline = time("deadline"),
          .ended = time("ended"),
          .exit_code = static_cast<int>(number("exit_code").value_or(0)),
          .trouble = body.text("trouble")};
}

}  // namespace allot::runtime
