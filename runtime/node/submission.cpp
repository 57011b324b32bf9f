#include "node/submission.hpp"

#include <fmt/core.h>

#include <limits>

#include "control/job_options.hpp"
#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"
#include "node/run_environment.hpp"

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

stored_submission submission_in(const request& asked) {
  const message& body = asked.body;
  const std::string program = body.text("argument");
  if (program.empty()) throw input_error{"give a command to run, after --"};
  message terms;
  for (const char* name : {"gpus", "account", "min_runtime", "priority", "resumable", "name",
                           "estimate", "time_limit", "after", "field"}) {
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
  for (const std::string& id : listed_numbers(row.terms.list("after"), "--after")) {
    after.insert(static_cast<job_id>(whole_number(id).value()));
  }
}

job_application::job_application(const request& asked) : terms{submission_in(asked)} {
  const message& body = asked.body;
  run_order what{.what = {body.list("argument"), body.list("variable"), body.text("folder"),
                          asked.from->who()},
                 .umask = static_cast<mode_t>(body.number("umask").value_or(022) & 0777)};
  forget_outer_job(what.what.environment);
  order = what.encode();

  for (const std::string& index : listed_numbers(body.list("index"), "--array")) {
    jobs.push_back({.array_index = small_number(whole_number(index).value(), "--array"),
                    .since = terms.row.at});
  }
  if (terms.attached && !jobs.empty()) throw input_error{"`allot run` takes one job, not an array"};
  if (jobs.empty()) jobs.push_back({.since = terms.row.at});
}

std::string protection_text(const job_record& job, bool may_borrow) {
  if (job.shield() == forever) return "will run to its end, under this policy";
  const std::string risk = fmt::format(
      "it may get SIGTERM, and SIGKILL {} later, when others need its GPUs; {}",
      to_string(job.protection.grace),
      job.resumable ? "it then queues again" : "it then ends, since it is not --resumable");
  if (!job.is_funded()) return "is free and unprotected: at any time " + risk;
  return fmt::format("is protected for {} from {}; after that {}", to_string(job.shield()),
                     may_borrow && job.resumable
                         ? "when it is funded, and may borrow idle GPUs before"
                         : "its start",
                     risk);
}

}  // namespace allot::runtime
