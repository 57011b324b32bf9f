#include "hosts/node/submission.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <limits>
#include <map>

#include "formats/values.hpp"
#include "hosts/node/run_environment.hpp"
#include "protocol/job_options.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// Everybody who reads the queue is sent these, and the daemon keeps them in memory.
constexpr std::size_t max_term_bytes = 256;
constexpr std::size_t max_path_bytes = 4096;
constexpr std::size_t max_job_fields = 64;
constexpr double gib_in_bytes = 1 << 30;

int small_number(std::int64_t value, const std::string& what) {
  if (value >= 0 && value <= std::numeric_limits<int>::max()) return static_cast<int>(value);
  throw input_error{what + " is out of range"};
}

fields read_job_fields(const std::vector<std::string>& given) {
  fields all;
  for (const std::string& next : given) {
    const std::size_t sign = next.find('=');
    if (sign == 0 || sign == std::string::npos) {
      throw input_error{"--field is NAME=VALUE, not " + in_quotes(next)};
    }
    const std::string name = next.substr(0, sign);
    std::erase_if(all.values, [&](const auto& earlier) { return earlier.first == name; });
    all.values.emplace_back(name, next.substr(sign + 1));
    if (all.values.size() > max_job_fields) throw input_error{"a job has at most 64 of --field"};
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

double amount_in_terms(const message& terms, const char* name) {
  return terms.has(name) ? parse_number(terms.text(name)) : 0;
}

}  // namespace

message terms_in(const message& body) {
  message terms;
  for (const std::string_view name : words_of(term_names)) {
    const std::size_t most = is_among(name, "on_event output") ? max_path_bytes : max_term_bytes;
    for (const std::string& value : body.list(name)) {
      if (value.size() > most) {
        throw input_error{fmt::format("{} is over {} bytes", flag_of(name), most)};
      }
      terms.add(name, value);
    }
  }
  return terms;
}

submission::submission(stored_submission stored)
    : row{std::move(stored)},
      request{.account = row.terms.has("account") ? row.terms.text("account") : row.user,
              .user = row.user,
              .gpus = small_number(row.terms.number("gpus").value_or(1), "--gpus"),
              .min_runtime = row.terms.time("min_runtime"),
              .resumable = row.terms.has("resumable"),
              .estimate = row.terms.time(row.terms.has("estimate") ? "estimate" : "time_limit"),
              .data = read_job_fields(row.terms.list("field")),
              .cpus = amount_in_terms(row.terms, "cpus"),
              .memory_gib = amount_in_terms(row.terms, "memory") / gib_in_bytes},
      name{row.terms.text("name")},
      time_limit{row.terms.time("time_limit")},
      attached{row.terms.has("attached")},
      on_event{row.terms.text("on_event")} {
  if (row.terms.has("priority")) request.priority = parse_number(row.terms.text("priority"));
  if (time_limit && (*time_limit <= duration::zero() || !in_range(*time_limit))) {
    throw input_error{"--time-limit must be longer than 0s"};
  }
  if (!request.min_runtime) request.time_limit = time_limit;
  if (row.terms.has("signal")) notice_signal = read_notice_signal(row.terms.text("signal"));
  if (const auto most = row.terms.number("at_once"))
    at_once = static_cast<std::size_t>(std::max<std::int64_t>(*most, 1));
  if (row.terms.has("output") && (attached || row.terms.text("output").empty())) {
    throw input_error{"--output needs a file's name, and a job that is not `allot run`'s"};
  }
  for (const std::int64_t id : listed_numbers(row.terms.list("after"), "--after")) {
    must_complete.insert(static_cast<job_id>(id));
  }
  after = must_complete;
  for (const std::int64_t id : listed_numbers(row.terms.list("after_any"), "--after-any")) {
    after.insert(static_cast<job_id>(id));
  }
}

job<fields> submission::request_for(job_id id) const {
  job<fields> made = request;
  made.id = id;
  return made;
}

std::string submission::output_for(const stored_job& job) const {
  const std::string pattern = row.terms.text("output");
  const std::map<std::string, std::string> fills{
      {"%j", std::to_string(job.id)},
      {"%a", std::to_string(job.array_index.value_or(0))},
      {"%%", "%"}};
  std::string path;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const auto fill = fills.find(pattern.substr(at, 2));
    path += fill != fills.end() ? fill->second : pattern.substr(at, 1);
    if (fill != fills.end()) ++at;
  }
  return path;
}

new_submission submission_in(const request& asked, const std::string& account) {
  const message& body = asked.body;
  const identity& who = asked.from->who();
  const std::string program = body.text("argument");
  if (program.empty()) throw input_error{"give a command to run, after --"};
  message terms = terms_in(body);
  // Arguments may hold secrets, so only the program's name is shown.
  if (!terms.has("name")) terms.add("name", program.substr(program.rfind('/') + 1, max_term_bytes));
  if (!terms.has("account")) terms.add("account", account);
  terms.add("at_once", body.number("at_once")).add_flag("attached", body.text("command") == "run");

  run_order order{.what = {body.list("argument"), body.list("variable"), body.text("folder"), who,
                           body.list("limit")},
                  .umask = static_cast<mode_t>(body.number("umask").value_or(022) & 0777)};
  forget_outer_job(order.what.environment);
  const instant now = wall_time();
  new_submission made{submission{{.uid = who.uid, .user = who.name, .at = now, .terms = terms}},
                      order.encode(),
                      {}};
  for (const std::int64_t index : listed_numbers(body.list("index"), "--array")) {
    made.jobs.push_back({.array_index = small_number(index, "--array"), .since = now});
  }
  if (made.terms.attached && !made.jobs.empty()) {
    throw input_error{"`allot run` takes one job, not an array"};
  }
  if (made.jobs.empty()) made.jobs.push_back({.since = now});
  return made;
}

void store_submissions(job_store& store, std::vector<new_submission>& all,
                       const std::string& token) {
  std::map<std::int64_t, std::int64_t> new_ids;
  std::map<std::int64_t, std::int64_t> new_origins;
  for (new_submission& next : all) {
    stored_submission row = next.terms.row;
    for (const char* name : {"after", "after_any"}) {
      std::vector<std::int64_t> earlier = listed_numbers(row.terms.list(name), name);
      for (std::int64_t& id : earlier) id = new_ids.contains(id) ? new_ids[id] : id;
      row.terms.erase(name).add(name, earlier);
    }
    std::int64_t& origin = new_origins[row.origin];
    row.origin = origin;
    store.add(row, token, next.order);
    origin = row.origin;
    for (stored_job& job : next.jobs) {
      const auto old_id = static_cast<std::int64_t>(std::exchange(job.id, 0));
      job.submission = row.id;
      store.add(job);
      new_ids[old_id] = static_cast<std::int64_t>(job.id);
    }
    next.terms = submission{std::move(row)};
  }
}

}  // namespace allot::runtime
