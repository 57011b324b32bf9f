#include "protocol/job_options.hpp"

#include <fmt/core.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <array>
#include <boost/tokenizer.hpp>
#include <filesystem>
#include <set>

#include "formats/values.hpp"
#include "os/console.hpp"
#include "os/descriptor.hpp"
#include "os/limits.hpp"
#include "os/process.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

struct number_range {
  std::int64_t first = -1;
  std::int64_t last = -1;
  std::int64_t step = 1;
};

number_range read_range(std::string_view text) {
  number_range range;
  if (const std::size_t colon = text.find(':'); colon != std::string_view::npos) {
    range.step = whole_number(text.substr(colon + 1)).value_or(0);
    text = text.substr(0, colon);
  }
  const std::size_t dash = text.find('-');
  range.first = whole_number(text.substr(0, dash)).value_or(-1);
  range.last = whole_number(text.substr(dash + 1)).value_or(-1);
  return range;
}

template <class Read>
auto read_flag(const char* flag, const std::optional<std::string>& text, Read read)
    -> std::optional<decltype(read(*text, decimal_mark::unknown))> {
  try {
    if (!text) return std::nullopt;
    return read(*text, decimal_mark::unknown);
  } catch (const value_error& wrong) {
    throw input_error{fmt::format("{}: {}", flag, wrong.what())};
  }
}

std::optional<std::string> number_text(const char* flag, const std::optional<std::string>& text) {
  const std::optional<double> value = read_flag(flag, text, parse_number);
  return value ? std::optional{fmt::format("{}", *value)} : std::nullopt;
}

void add_array(message& job, const std::string& range) {
  const std::size_t sign = range.find('%');
  job.add("index", listed_numbers({range.substr(0, sign)}, "--array"));
  if (sign == std::string::npos) return;
  const std::int64_t at_once = whole_number(range.substr(sign + 1)).value_or(0);
  if (at_once < 1) {
    throw input_error{"--array ends in how many may run at once, such as %8, not " +
                      in_quotes(range.substr(sign))};
  }
  job.add("at_once", at_once);
}

/// No error, since an earlier job may make it.
void warn_of_missing_folder(const std::filesystem::path& output) {
  const std::string folder = output.parent_path();
  std::error_code same_as_missing;
  if (folder.empty() || folder.find('%') != std::string::npos ||
      std::filesystem::is_directory(folder, same_as_missing)) {
    return;
  }
  tell("there is no folder " + in_quotes(folder) +
       " for --output; the job fails unless it is made");
}

std::string working_folder() {
  std::error_code error;
  std::string folder = std::filesystem::current_path(error);
  if (error) throw std::system_error{error, "a job runs in the current folder, which is gone"};
  return folder;
}

}  // namespace

std::string flag_of(std::string_view term) {
  std::string flag = "--" + std::string{term};
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string request_token() {
  std::array<std::uint64_t, 2> bits{};
  checked(::getrandom(bits.data(), sizeof bits, 0), "no random numbers");
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

std::vector<std::int64_t> listed_numbers(const std::vector<std::string>& lists,
                                         const std::string& what) {
  std::vector<std::int64_t> numbers;
  std::set<std::int64_t> seen;
  for (const std::string& list : lists) {
    const boost::tokenizer<boost::char_separator<char>> words{
        list, boost::char_separator<char>{", \t\r\n"}};
    if (words.begin() == words.end()) throw input_error{what + " is empty"};
    for (const std::string& word : words) {
      const auto [first, last, step] = read_range(word);
      if (first < 0 || last < first || step < 1) {
        throw input_error{what + " is a number or a range such as 1-200, not " + in_quotes(word)};
      }
      for (std::int64_t count = 0; count <= (last - first) / step; ++count) {
        const std::int64_t number = first + count * step;
        if (seen.insert(number).second) numbers.push_back(number);
        if (numbers.size() > max_listed_numbers) throw input_error{what + " lists over 10,000"};
      }
    }
  }
  return numbers;
}

std::vector<option> job_options::options() {
  return {
      {"--gpus", "N", "How many GPUs; 1 by default", &gpus},
      {"--cpus", "N", "How many CPUs it needs, and may use", &cpus},
      {"--memory", "SIZE", "How much memory it needs, and may use, such as 64G", &memory},
      {"--account", "A", "The budget to spend, if you have several", &account},
      {"--min-runtime", "D", "How long it is protected, such as 2h; 0 is free and unprotected",
       &min_runtime},
      {"--priority", "P", "Orders the jobs of one account; 1 by default", &priority},
      {"--resumable", "", "It saves its work on notice, so it may be queued again", &resumable},
      {"--name", "TEXT", "What the queue shows; the program's name by default", &name},
      {"--estimate", "D", "How long it should take, for expected starts", &estimate},
      {"--time-limit", "D",
       "End it after this long; until then, one that cannot resume is protected", &time_limit},
      {"--signal", "NAME", "Its notice, such as USR1; TERM by default", &signal},
      {"--after", "ID", "Start only when these jobs have completed", &after},
      {"--after-any", "ID", "Start only when these jobs have ended, in any way", &after_any},
      {"--on-event", "SCRIPT", "A shell command to run at its start, notice and end", &on_event},
      {"--field", "NAME=VALUE", "A value for a policy of your own", &fields}};
}

option job_options::output_option() {
  return {"--output", "FILE", "Append its output there; %j is its id, and %a its index", &output};
}

option job_options::array_option() {
  return {"--array", "RANGE",
          "One job for each ALLOT_ARRAY_INDEX, such as 0-90:10; 1-500%8 runs 8 at once", &array};
}

option job_options::command_option() {
  return {"COMMAND", "", "The program and its arguments; no shell reads them", &command, true};
}

message job_options::terms() const {
  const auto size = [](std::string_view text, decimal_mark /*mark*/) { return parse_size(text); };
  return message{}
      .add("gpus", gpus)
      .add("cpus", number_text("--cpus", cpus))
      .add("memory", read_flag("--memory", memory, size))
      .add("account", account)
      .add("min_runtime", read_flag("--min-runtime", min_runtime, parse_duration))
      .add("priority", number_text("--priority", priority))
      .add_flag("resumable", resumable)
      .add("name", name)
      .add("estimate", read_flag("--estimate", estimate, parse_duration))
      .add("time_limit", read_flag("--time-limit", time_limit, parse_duration))
      .add("signal", signal)
      .add("after", listed_numbers(after, "--after"))
      .add("after_any", listed_numbers(after_any, "--after-any"))
      .add("on_event", on_event)
      .add("output", output)
      .add("field", fields);
}

message job_options::request() const {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  message job = terms();
  job.add("token", request_token())
      .add("argument", command)
      .add("variable", own_environment())
      .add("folder", working_folder())
      .add("umask", mask)
      .add("limit", own_limits());
  if (array) add_array(job, *array);
  if (output) warn_of_missing_folder(*output);
  return job;
}

}  // namespace allot::runtime
