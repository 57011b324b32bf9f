#include "client/commands.hpp"

#include <poll.h>

#include <memory>

#include "client/call.hpp"
#include "os/console.hpp"
#include "protocol/job_options.hpp"
#include "protocol/state_folder.hpp"
#include "text/json.hpp"

namespace allot::runtime {
namespace {

/// Prints the log of a job or a replica; with `follow`, until it has ended. Returns the exit code.
int print_log(const std::optional<std::string>& state, const std::string& id, bool follow,
              bool as_json) {
  daemon_call call{state, "logs", message{}.add("id", id).add_flag("follow", follow)};
  descriptor log;
  std::optional<int> exit_code;
  while (!exit_code) {
    pollfd answer{call.socket(), POLLIN, 0};
    if (::poll(&answer, 1, 100) > 0) {
      std::optional<parcel> part = call.receive();
      if (part && !log && !part->files.empty()) log = std::move(part->files.front());
      if (part) exit_code = show_answer(part->body);
    } else if (call.socket() < 0) {
      call.redial(restart_time);
    }
    for (std::string text; log && !as_json && !(text = read_some(log.get())).empty();) print(text);
  }
  if (as_json && exit_code == 0) print(json_text({{"job", id}, {"text", read_rest(log.get())}}));
  return *exit_code;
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

  /// For a request that is safe to make twice, and so can wait out a restart.
  [[nodiscard]] int ask(std::string_view command, message body = {}) const {
    return daemon_call{state, command, body.add_flag("json", json)}.finish(restart_time);
  }

  [[nodiscard]] message ids() const { return message{}.add("id", listed_numbers(words, "ID")); }
};

using shared_client_options = std::shared_ptr<client_options>;

std::vector<command> job_commands(const shared_client_options& given) {
  std::vector<option> submit_options = given->job.options();
  submit_options.push_back({"--array", "RANGE",
                            "One job for each ALLOT_ARRAY_INDEX, such as 1-200 or 0-90:10",
                            &given->job.array});
  const option ids{"ID", "", "Jobs, or ranges such as 7-12", &given->words, true};
  return {{"submit",
           "Queue a job, and print its id",
           {"allot submit --gpus 4 --min-runtime 2h --resumable -- python train.py",
            "allot submit --time-limit 2d -- ./cannot_checkpoint.sh",
            "allot submit --array 1-200 --after 7 -- ./evaluate.sh"},
           submit_options,
           [given] { return given->ask("submit", given->job.request()); }},
          {"run",
           "Run a job on this terminal, and exit as it does",
           {"allot run --gpus 2 --min-runtime 15m -- bash"},
           given->job.options(),
           [given] { return run_attached(given->state, given->job.request()); }},
          {"wait",
           "Wait for jobs, and exit as the first one that failed did",
           {"allot wait 7 8"},
           {ids, json_flag(given->json)},
           [given] { return given->ask("wait", given->ids()); }},
          {"logs",
           "Print a job's output",
           {"allot logs -f 7", "allot logs chat.3"},
           {{"ID", "", "A job, a replica, or a service for its newest replica", &given->word, true},
            excluding("--json", {"-f,--follow", "", "Go on until it has ended", &given->follow}),
            json_flag(given->json)},
           [given] { return print_log(given->state, given->word, given->follow, given->json); }},
          {"cancel",
           "End jobs; a running one gets its notice first",
           {"allot cancel 7 10-20"},
           {ids},
           [given] { return given->ask("cancel", given->ids()); }}};
}

std::vector<command> reading_commands(const shared_client_options& given) {
  const option json = json_flag(given->json);
  return {{"queue",
           "Show the jobs that run and wait",
           {"allot queue --all"},
           {{"--all", "", "Also those that have ended", &given->all}, json},
           [given] { return given->ask("queue", message{}.add_flag("all", given->all)); }},
          {"usage",
           "Show the budget tree against its use",
           {"allot usage"},
           {json},
           [given] { return given->ask("usage"); }},
          {"why",
           "Explain why a job waits, or how it ended",
           {"allot why 7"},
           {{"ID", "", "A job", &given->word, true}, json},
           [given] { return given->ask("why", message{}.add("id", given->word)); }}};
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
  for (const auto group : {job_commands, reading_commands, admin_commands}) {
    for (command& next : group(given)) {
      next.options.push_back(state_option(given->state));
      commands.push_back(std::move(next));
    }
  }
}

}  // namespace allot::runtime
