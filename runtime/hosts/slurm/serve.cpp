#include "hosts/slurm/serve.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "formats/text_file.hpp"
#include "hosts/slurm/hand_back.hpp"
#include "hosts/slurm/replicas.hpp"
#include "hosts/slurm/site_check.hpp"
#include "hosts/slurm/slurm_host.hpp"
#include "os/console.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace slurm {
namespace {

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

}  // namespace
}  // namespace slurm

void add_slurm_options(std::vector<option>& options, slurm_arguments& given) {
  options.insert(
      options.end(),
      {excluding("--xml", {"--slurm", "PARTITION",
                           "Schedule this Slurm partition, not this machine", &given.partition}),
       needing("--slurm",
               {"--check", "", "Say what Slurm's config lacks or has at odds, and change nothing",
                &given.check}),
       needing("--slurm",
               {"--shadow", "", "Change nothing in Slurm, and note what allot would have done",
                &given.shadow}),
       needing("--slurm", excluding("--shadow", {"--order-only", "",
                                                 "Order the queue by budgets, and interrupt no job",
                                                 &given.order_only})),
       needing("--slurm", {"--expedite-qos", "NAME",
                           "Let the jobs of this QOS go before all others", &given.expedite_qos}),
       needing("--slurm", {"--sacct", "FILE",
                           "Seed the ledger from this output of sacct, instead of running it",
                           &given.sacct_file})});
}

int serve_slurm(const serve_arguments& common, const slurm_arguments& given,
                sacct_parser read_sacct) {
  slurm::bridge_options options{.partition = given.partition.value_or(""),
                                .shadow = given.shadow,
                                .order_only = given.order_only,
                                .expedite_qos = lower_case(given.expedite_qos)};
  options.priced = read_serve_config(common.config, {}, wall_time()).setup.machines;
  std::vector<sacct_run> accounted;
  if (given.sacct_file) accounted = read_sacct(read_text(*given.sacct_file), *given.sacct_file);
  const slurm::snapshot site = slurm::look_at(options.partition);
  const cluster machines = slurm::as_cluster(site.nodes, options.priced);
  serve_config config = read_serve_config(common.config, machines, wall_time());
  if (given.check) return slurm::print_check(site, options, config);
  daemon_base base{common.state, std::move(config)};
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
