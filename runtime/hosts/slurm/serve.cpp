#include "hosts/slurm/serve.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "formats/text_file.hpp"
#include "hosts/slurm/notation.hpp"
#include "hosts/slurm/replicas.hpp"
#include "hosts/slurm/slurm_host.hpp"
#include "hosts/slurm/task.hpp"
#include "os/console.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace slurm {
namespace {

/// Waits for one request to Slurm, while there is nobody else to serve. Returns its trouble.
std::string wait_for(const std::string& partition,
                     const std::function<void(client&, const client::listener&)>& ask) {
  event_loop loop;
  client slurm{loop, partition};
  std::string trouble = "interrupted";
  loop.post([&] {
    ask(slurm, [&](const std::string& found) {
      trouble = found;
      loop.stop();
    });
  });
  loop.run();
  return trouble;
}

snapshot look_at(const std::string& partition) {
  if (partition.empty() || partition.find(',') != std::string::npos) {
    throw input_error{"name one Slurm partition, not " + in_quotes(partition)};
  }
  snapshot seen;
  const std::string trouble = wait_for(partition, [&](client& slurm, const client::listener& done) {
    slurm.survey([&seen, &slurm, done](const std::string& found) {
      seen = slurm.take();
      done(found);
    });
  });
  if (!trouble.empty()) throw bad_answer{trouble};
  if (seen.nodes.empty()) {
    throw input_error{"Slurm has no partition " + in_quotes(partition) + " with GPUs; see sinfo"};
  }
  return seen;
}

std::string carry_out_all(std::vector<order> orders) {
  return wait_for("", [&](client& slurm, const client::listener& done) {
    slurm.carry_out(std::move(orders), max_time, done);
  });
}

/// A site with no accounting still gets served, from what allot has seen itself.
std::vector<sacct_run> ask_sacct(const std::string& partition, duration window,
                                 sacct_parser read_sacct) {
  order ask{{slurm_command({"sacct", "--allusers", "--allocations", "--duplicates", "--parsable2",
                            "--partition=" + partition,
                            fmt::format("--starttime=now-{}", window / std::chrono::seconds{1}),
                            "--endtime=now",
                            "--format=JobID,Account,User,Partition,Start,End,AllocTRES"})}};
  std::string text;
  ask.done = [&](const command_result& result, instant /*now*/) { text = result.out; };
  std::string trouble = carry_out_all({ask});
  try {
    if (trouble.empty()) return read_sacct(text, "sacct");
  } catch (const input_error& wrong) {
    trouble = wrong.what();
  }
  tell(trouble + "; the ledger has only the runs that allot has seen");
  return {};
}

int hand_back_jobs(const std::string& partition, const std::optional<std::string>& state) {
  // A daemon would hold them all again, so this takes its lock.
  std::optional<state_folder> no_daemon_runs;
  try {
    no_daemon_runs.emplace(state);
  } catch (const std::runtime_error& busy) {
    throw std::runtime_error{fmt::format("the daemon must be stopped first: {}", busy.what())};
  }
  // What Slurm lists afterwards tells whether an order worked, and its exit code does not.
  constexpr int most_rounds = 4;
  std::set<job_id> freed;
  std::string trouble;
  for (int round = 0;; ++round) {
    const snapshot seen = look_at(partition);
    std::vector<order> orders;
    int leaving = 0;
    for (const job_line& line : seen.jobs) {
      if (awaits_requeue(line)) {
        orders.push_back(requeue(ids_of(line).at(0)));
      } else if (line.stage == stage::pending && mark_of(line) != mark_kind::none) {
        orders.push_back(hand_back(line));
        for (const job_id id : ids_of(line)) freed.insert(id);
      } else if (line.stage != stage::ended && mark_of(line) == mark_kind::interrupted) {
        ++leaving;
      }
    }
    if (orders.empty()) {
      print(fmt::format("Jobs handed back to Slurm: {}\n", freed.size()));
      if (seen.settings.has_plugin) {
        tell("while slurm.conf has allot's job_submit.lua, new jobs will still be held");
      }
      if (leaving == 0) return 0;
      trouble = fmt::format("jobs that have notice, and have yet to leave: {}", leaving);
    }
    if (orders.empty() || round == most_rounds)
      throw std::runtime_error{trouble + "; run this again"};
    trouble = carry_out_all(std::move(orders));
    if (trouble.empty()) trouble = "new jobs are still being held";
  }
}

}  // namespace
}  // namespace slurm

void add_slurm_options(std::vector<option>& options, slurm_arguments& given) {
  options.insert(
      options.end(),
      {excluding("--xml", {"--slurm", "PARTITION",
                           "Schedule this Slurm partition, not this machine", &given.partition}),
       needing("--slurm",
               {"--shadow", "", "Change nothing in Slurm, and note what allot would have done",
                &given.shadow}),
       needing("--slurm", {"--sacct", "FILE",
                           "Seed the ledger from this output of sacct, instead of running it",
                           &given.sacct_file})});
}

int serve_slurm(const serve_arguments& common, const slurm_arguments& given,
                sacct_parser read_sacct) {
  slurm::bridge_options options{.partition = given.partition.value_or(""), .shadow = given.shadow};
  options.priced = read_serve_config(common.config, {}, wall_time()).setup.machines;
  std::vector<sacct_run> accounted;
  if (given.sacct_file) accounted = read_sacct(read_text(*given.sacct_file), *given.sacct_file);
  const cluster machines =
      slurm::as_cluster(slurm::look_at(options.partition).nodes, options.priced);
  daemon_base base{common.state, read_serve_config(common.config, machines, wall_time())};
  if (!given.sacct_file) {
    accounted =
        slurm::ask_sacct(options.partition, base.config.setup.options.ledger.window, read_sacct);
  }

  options.script_file = base.folder.path() + "/replica.sh";
  write_text(options.script_file, slurm::replica_script);
  checked(::chmod(options.script_file.c_str(), 0644), "cannot share " + options.script_file);

  // sacct can take a while, so the first cycle has a look of its own.
  slurm::snapshot first = slurm::look_at(options.partition);
  options.slurm_settings = first.settings;
  slurm::slurm_host host{base, options};
  const command_handler commands{base, host};
  host.start(accounted, std::move(first));
  for (const std::string& warning : host.warnings()) tell(warning);
  tell(fmt::format("{} {} GPUs on {} nodes of the Slurm partition {}",
                   given.shadow ? "watching" : "scheduling", machines.gpus(), machines.size(),
                   options.partition));
  base.loop.run();
  if (!given.shadow) tell("stopped; new jobs wait for the next daemon, or for `allot hand-back`");
  return 0;
}

void add_hand_back_command(std::vector<command>& commands) {
  const auto partition = std::make_shared<std::string>();
  const auto state = std::make_shared<std::optional<std::string>>();
  commands.push_back(
      {"hand-back",
       "Give all the jobs that allot holds back to Slurm",
       {"allot hand-back gpu"},
       {{"PARTITION", "", "The partition that allot scheduled", partition.get(), true},
        state_option(*state)},
       [=] { return slurm::hand_back_jobs(*partition, *state); }});
}

}  // namespace allot::runtime
