#include "hosts/node/submission.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <limits>

#include "formats/values.hpp"
#include "hosts/node/run_environment.hpp"
#include "protocol/job_options.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// Everybody who reads the queue is sent these, and the daemon keeps them in memory.
constexpr std::size_t max_term_bytes = 256;
constexpr std::size_t max_job_fields = 64;

int small_number(std::int64_t value, const std::string& what) {
  if (value >= 0 && value <= std::numeric_limits<int>::max()) return static_cast<int>(value);
  throw input_error{what + " is out of range"};
}

fields read_job_fields(const std::vector<std::string>& given) {
  if (given.size() > max_job_fields) throw input_error{"a job has at most 64 of --field"};
  fields all;
  for (const std::string& next : given) {
    const std::size_t sign = next.find('=');
    if (sign == 0 || sign == std::string::npos) {
      throw input_error{"--field is NAME=VALUE, not " + in_quotes(next)};
    }
    const std::string name = next.substr(0, sign);
    std::erase_if(all.values, [&](const auto& earlier) { return earlier.first == name; });
    all.values.emplace_back(name, next.substr(sign + 1));
  }
  return all;
}

/// Reads `USR1`, `sigusr1` or its number.
int read_notice_signal(std::string_view text) {
  std::string name = boost::to_upper_copy(std::string{text});
  if (!name.starts_with("SIG")) name.insert(0, "SIG");
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) {
    if (name == signal_name(number) || whole_number(text) == number) return number;
  }
  throw input_error{"--signal is TERM, INT, HUP, QUIT, USR1 or USR2, not " + in_quotes(text)};
}

stored_submission submission_in(const request& asked) {
  const message& body = asked.body;
  const std::string program = body.text("argument");
  if (program.empty()) throw input_error{"give a command to run, after --"};
  message terms;
  for (const char* name : {"gpus", "account", "min_runtime", "priority", "resumable", "name",
                           "estimate", "time_limit", "after", "field", "signal"}) {
    for (const std::string& value : body.list(name)) {
      if (value.size() > max_term_bytes)
        throw input_error{fmt::format("--{} is over 256 bytes", name)};
      terms.add(name, value);
    }
  }
  // Arguments may hold secrets, so only the program's name is shown.
  if (!terms.has("name")) terms.add("name", program.substr(program.rfind('/') + 1, max_term_bytes));
  terms.add_flag("attached", body.text("command") == "run");
  const identity& who = asked.from->who();
  return {.uid = who.uid, .user = who.name, .at = wall_time(), .terms = terms};
}

}  // namespace

submission::submission(stored_submission stored)
    : row{std::move(stored)},
      request{.account = row.terms.has("account") ? row.terms.text("account") : row.user,
              .user = row.user,
              .gpus = small_number(row.terms.number("gpus").value_or(1), "--gpus"),
              .min_runtime = row.terms.time("min_runtime"),
              .resumable = row.terms.has("resumable"),
              .estimate = row.terms.time(row.terms.has("estimate") ? "estimate" : "time_limit"),
              .data = read_job_fields(row.terms.list("field"))},
      name{row.terms.text("name")},
      time_limit{row.terms.time("time_limit")},
      attached{row.terms.has("attached")} {
  if (row.terms.has("priority")) request.priority = parse_number(row.terms.text("priority"));
  if (time_limit && (*time_limit <= duration::zero() || !in_range(*time_limit))) {
    throw input_error{"--time-limit must be longer than 0s"};
  }
  if (!request.min_runtime) request.time_limit = time_limit;
  if (row.terms.has("signal")) notice_signal = read_notice_signal(row.terms.text("signal"));
  for (const std::int64_t id : listed_numbers(row.terms.list("after"), "--after")) {
    after.insert(static_cast<job_id>(id));
  }
}

new_submission::new_submission(const request& asked) : terms{submission_in(asked)} {
  const message& body = asked.body;
  run_order what{.what = {body.list("argument"), body.list("variable"), body.text("folder"),
                          asked.from->who()},
                 .umask = static_cast<mode_t>(body.number("umask").value_or(022) & 0777)};
  forget_outer_job(what.what.environment);
  order = what.encode();

  for (const std::int64_t index : listed_numbers(body.list("index"), "--array")) {
    jobs.push_back({.array_index = small_number(index, "--array"), .since = terms.row.at});
  }
  if (terms.attached && !jobs.empty()) throw input_error{"`allot run` takes one job, not an array"};
  if (jobs.empty()) jobs.push_back({.since = terms.row.at});
}

}  // namespace allot::runtime
