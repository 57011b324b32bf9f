#include "client/commands.hpp"

#include <memory>

#include "client/call.hpp"
#include "formats/local_time.hpp"
#include "formats/values.hpp"
#include "os/event_loop.hpp"
#include "protocol/job_options.hpp"
#include "protocol/state_folder.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// A date and time, by default local; or a duration, for that long ago.
std::optional<instant> past_time(const char* flag, const std::optional<std::string>& text) try {
  if (!text) return std::nullopt;
  if (!looks_like_date(*text)) return wall_time() - parse_duration(*text, decimal_mark::unknown);
  const timestamp date = parse_date(*text);
  return date.has_zone ? date.time : from_local_time(date.time);
} catch (const value_error& wrong) {
  throw input_error{std::string{flag} +
                    " is a date such as 2026-03-01, or an age such as 7d: " + wrong.what()};
}

std::vector<option> joined(std::vector<option> first, const std::vector<option>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Such as `chat.3`.
bool is_replica_label(const std::string& word) {
  const std::size_t dot = word.rfind('.');
  return dot != std::string::npos && dot > 0 && is_digits(word.substr(dot + 1));
}

struct client_options {
  std::optional<std::string> state{};
  job_options job{};
  std::vector<std::string> words{};
  std::string word{};
  std::optional<int> gpus{};
  bool json = false;
  bool all = false;
  bool follow = false;
  bool expand = false;
  bool full = false;
  bool csv = false;
  bool mine = false;
  std::vector<std::string> names{};
  std::vector<std::string> users{};
  std::optional<std::string> since{};
  std::optional<std::string> until{};
  std::optional<std::string> by{};

  /// For a request that is safe to make twice, and so can wait out a restart.
  [[nodiscard]] int ask(std::string_view command, message body = {}) const {
    return daemon_call{state, command, body.add_flag("json", json).add_flag("full", full)}.finish(
        restart_time);
  }

  [[nodiscard]] message ids(message body = {}) const {
    return body.add("id", listed_numbers(words, "ID"));
  }

  [[nodiscard]] option ids_option(bool required = true) {
    return {"ID", "", "Jobs, or ranges such as 7-12", &words, required};
  }

  [[nodiscard]] std::vector<option> selectors() {
    return {excluding("--user", {"--mine", "", "Only your own jobs", &mine}),
            {"--name", "TEXT", "Only jobs of that name", &names},
            {"--user", "LOGIN", "Only that user's jobs", &users, false, ','}};
  }

  [[nodiscard]] message selection() const {
    return ids().add_flag("mine", mine).add("with_name", names).add("of_user", users);
  }

  [[nodiscard]] message jobs_or_replicas() const {
    if (std::ranges::none_of(words, is_replica_label)) return selection();
    if (!std::ranges::all_of(words, is_replica_label) || mine || !names.empty() || !users.empty())
      throw input_error{"cancel replicas by their labels alone, and jobs in another command"};
    return message{}.add("replica", words);
  }
};

using shared_client_options = std::shared_ptr<client_options>;

std::vector<command> job_commands(const shared_client_options& given) {
  job_options& job = given->job;
  return {{"submit",
           "Queue a job, and print its id",
           {"allot submit --gpus 4 --min-runtime 2h --resumable -- python train.py",
            "allot submit --time-limit 2d --memory 64G --output run-%j.out -- ./simulate.sh",
            "allot submit --array 1-500%8 --after 7 -- ./evaluate.sh"},
           joined(job.options(), {job.output_option(), job.array_option(), job.command_option()}),
           [given] { return given->ask("submit", given->job.request()); }},
          {"run",
           "Run a job on this terminal, and exit as it does",
           {"allot run --gpus 2 --min-runtime 15m -- bash"},
           joined(job.options(), {job.command_option()}),
           [given] { return run_attached(given->state, given->job.request()); }},
          {"wait",
           "Wait for jobs, and exit as the first one that failed did",
           {"allot wait 7 8"},
           {given->ids_option(), json_flag(given->json)},
           [given] { return given->ask("wait", given->ids()); }},
          {"logs",
           "Print a job's output",
           {"allot logs -f 7", "allot logs chat.3"},
           {{"ID", "", "A job, a replica, or a service for its newest replica", &given->word, true},
            {"-f,--follow", "", "Go on until it has ended", &given->follow},
            json_flag(given->json)},
           [given] { return print_log(given->state, given->word, given->follow, given->json); }}};
}

std::vector<command> changing_commands(const shared_client_options& given) {
  const std::vector<option> selecting = joined({given->ids_option(false)}, given->selectors());
  const auto on_selection = [given](const char* name) {
    return [given, name] { return given->ask(name, given->selection()); };
  };
  return {
      {"cancel",
       "End jobs or replicas; a running one gets its notice first",
       {"allot cancel 7 10-20", "allot cancel --name sweep", "allot cancel chat.3"},
       joined({{"ID", "", "Jobs, ranges such as 7-12, or replicas", &given->words}},
              given->selectors()),
       [given] { return given->ask("cancel", given->jobs_or_replicas()); }},
      {"update",
       "Change a waiting job, or extend a running one",
       {"allot update 7 --priority 5 --gpus 2", "allot update 8 --time-limit 3d"},
       joined(given->job.options(), {given->job.output_option(), given->ids_option()}),
       [given] { return given->ask("update", given->ids(given->job.terms())); }},
      {"hold",
       "Keep waiting jobs from starting",
       {"allot hold 7 10-20", "allot hold --mine"},
       selecting,
       on_selection("hold")},
      {"release", "Let held jobs go on", {"allot release 7"}, selecting, on_selection("release")},
      {"rerun",
       "Submit ended jobs again, and print the new ids",
       {"allot rerun 7 10-20"},
       {given->ids_option()},
       [given] { return given->ask("rerun", given->ids().add("token", request_token())); }}};
}

std::vector<command> reading_commands(const shared_client_options& given) {
  const option json = json_flag(given->json);
  const option full{"--full", "", "Look a year ahead for expected starts, however long that takes",
                    &given->full};
  const option id{"ID", "", "A job", &given->word, true};
  const auto on_id = [given](const char* name) {
    return [given, name] { return given->ask(name, message{}.add("id", given->word)); };
  };
  return {{"queue",
           "Show the jobs that run and wait",
           {"allot queue --mine --all"},
           joined(given->selectors(),
                  {{"--all", "", "Also those that have ended", &given->all},
                   {"--expand", "", "A row for each job of an array", &given->expand},
                   full,
                   json}),
           [given] {
             return given->ask(
                 "queue",
                 given->selection().add_flag("all", given->all).add_flag("expand", given->expand));
           }},
          {"status",
           "Show each GPU with its holder and use, and what is free",
           {"allot status"},
           {json},
           [given] { return given->ask("status"); }},
          {"show",
           "Show all about a job and its runs",
           {"allot show 7"},
           {id, full, json},
           on_id("show")},
          {"why",
           "Explain why a job waits, or how it ended",
           {"allot why 7", "allot why chat.3"},
           {{"ID", "", "A job, a replica, or a service for its newest replica", &given->word, true},
            full,
            json},
           on_id("why")},
          {"usage",
           "Show the budget tree against its use",
           {"allot usage"},
           {json},
           [given] { return given->ask("usage"); }},
          {"history",
           "Show the GPU time that jobs, users or accounts have held",
           {"allot history --since 7d --by user", "allot history --since 2026-03-01 --csv"},
           {{"--since", "T", "From this date, or from this long ago", &given->since},
            {"--until", "T", "Up to this date, or to this long ago", &given->until},
            {"--by", "user|account", "Add it up; by default, each job has a row", &given->by},
            excluding("--json",
                      {"--csv", "", "Print CSV; `allot import` reads that of jobs", &given->csv}),
            json},
           [given] {
             return given->ask("history", message{}
                                              .add("since", past_time("--since", given->since))
                                              .add("until", past_time("--until", given->until))
                                              .add("by", given->by)
                                              .add_flag("csv", given->csv));
           }}};
}

std::vector<command> admin_commands(const shared_client_options& given) {
  const option gpus{"GPU", "", "Indices or UUIDs; by default, all", &given->words, false, ','};
  const auto on_gpus = [given](const char* name) {
    return [given, name] { return given->ask(name, message{}.add("gpu", given->words)); };
  };
  return {{"drain",
           "Start nothing more on GPUs; their jobs leave as protection ends",
           {"allot drain", "allot drain 6 7"},
           {gpus},
           on_gpus("drain")},
          {"restore",
           "Put drained or failed GPUs back in use",
           {"allot restore 6"},
           {gpus},
           on_gpus("restore")},
          {"reload",
           "Read the daemon's config again",
           {"allot reload"},
           {},
           [given] { return given->ask("reload"); }},
          {"demand",
           "Say how many GPUs a service needs",
           {"allot demand chat 4"},
           {{"SERVICE", "", "Its name in the config", &given->word, true},
            {"N", "", "The GPUs that its requests need", &given->gpus, true}},
           [given] {
             return given->ask("demand",
                               message{}.add("service", given->word).add("gpus", given->gpus));
           }},
          {"shadow",
           "Show what allot would have done in Slurm, beside what happened",
           {"allot shadow"},
           {json_flag(given->json)},
           [given] {
             return daemon_call{given->state, "shadow", message{}.add_flag("json", given->json)}
                 .finish();
           }}};
}

}  // namespace

void add_client_commands(std::vector<command>& commands) {
  const auto given = std::make_shared<client_options>();
  for (const auto group : {job_commands, changing_commands, reading_commands, admin_commands}) {
    for (command& next : group(given)) {
      next.options.push_back(state_option(given->state));
      commands.push_back(std::move(next));
    }
  }
}

}  // namespace allot::runtime
