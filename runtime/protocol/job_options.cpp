#include "protocol/job_options.hpp"

#include <fmt/core.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <array>
#include <boost/tokenizer.hpp>
#include <filesystem>
#include <set>

#include "formats/values.hpp"
#include "os/descriptor.hpp"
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

/// By this the daemon knows a request that is made again, and does not queue its job twice.
std::string request_token() {
  std::array<std::uint64_t, 2> bits{};
  checked(::getrandom(bits.data(), sizeof bits, 0), "no random numbers");
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

std::string working_folder() {
  std::error_code error;
  std::string folder = std::filesystem::current_path(error);
  if (error) throw std::system_error{error, "a job runs in the current folder, which is gone"};
  return folder;
}

}  // namespace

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
  return {{"--gpus", "N", "How many GPUs; 1 by default", &gpus},
          {"--account", "A", "The budget to spend; your login by default", &account},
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
          {"--field", "NAME=VALUE", "A value for a policy of your own", &fields},
          {"COMMAND", "", "The program and its arguments; no shell reads them", &command, true}};
}

message job_options::request() const {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  message job;
  job.add("token", request_token())
      .add("gpus", gpus)
      .add("account", account)
      .add("min_runtime", read_flag("--min-runtime", min_runtime, parse_duration))
      .add_flag("resumable", resumable)
      .add("name", name)
      .add("estimate", read_flag("--estimate", estimate, parse_duration))
      .add("time_limit", read_flag("--time-limit", time_limit, parse_duration))
      .add("signal", signal)
      .add("after", listed_numbers(after, "--after"))
      .add("field", fields)
      .add("argument", command)
      .add("variable", own_environment())
      .add("folder", working_folder())
      .add("umask", mask);
  if (const auto value = read_flag("--priority", priority, parse_number)) {
    job.add("priority", fmt::format("{}", *value));
  }
  if (array) job.add("index", listed_numbers({*array}, "--array"));
  return job;
}

}  // namespace allot::runtime
