#include "hosts/slurm/slurm_host.hpp"

#include <fmt/core.h>

#include "daemon/replica_requests.hpp"
#include "os/console.hpp"
#include "os/http.hpp"
#include "text/input_error.hpp"

namespace allot::runtime::slurm {
namespace {

/// Slurm tells nobody of changes, so allot must look.
constexpr duration usual_pause = std::chrono::seconds{1};
constexpr duration short_pause = std::chrono::milliseconds{300};

/// After this long, a cycle's remaining orders wait for a fresh look.
constexpr duration order_life = std::chrono::seconds{5};

}  // namespace

slurm_host::slurm_host(daemon_base& base, const bridge_options& options)
    : loop_{base.loop},
      config_{base.config},
      bridge_{base.config, base.store, options},
      slurm_{base.loop, options.partition} {
  check(base.config);
}

void slurm_host::start(const std::vector<sacct_run>& accounted, snapshot first) {
  cycle_began_ = wall_time();
  if (const std::size_t added = bridge_.seed(wall_time(), accounted); added > 0) {
    tell(fmt::format("runs added to the ledger from sacct: {}", added));
  }
  act_on(std::move(first));
}

void slurm_host::survey() {
  cycle_began_ = wall_time();
  slurm_.survey([this](const std::string& trouble) {
    if (trouble.empty()) return act_on(slurm_.take());
    end_cycle(trouble);
  });
}

void slurm_host::act_on(snapshot seen) {
  slurm_.carry_out(bridge_.reconcile(wall_time(), std::move(seen)), order_life,
                   [this](const std::string& trouble) { end_cycle(trouble); });
}

void slurm_host::check_replicas() {
  for (const health_check& due : bridge_.health_checks()) {
    if (health_checks_.contains(due.job)) continue;
    health_checks_[due.job] = probe_health(loop_, due.address, due.port, due.path, health_patience,
                                           [this, id = due.job](bool healthy) {
                                             bridge_.checked(wall_time(), id, healthy);
                                             health_checks_.erase(id);
                                           });
  }
}

void slurm_host::end_cycle(const std::string& trouble) {
  check_replicas();
  if (!trouble.empty() && trouble != trouble_) tell(trouble);
  trouble_ = trouble;
  ++cycles_;
  cycle_time_ = wall_time() - cycle_began_;
  const bool hurry = bridge_.expects_news() && trouble.empty();
  next_cycle_ = loop_.after(hurry ? short_pause : std::max(usual_pause - cycle_time_, short_pause),
                            [this] { survey(); });
}

void slurm_host::handle(request& asked) {
  const std::string command = asked.body.text("command");
  if (command == "shadow")
    return asked.from->finish(bridge_.shadow().report(asked.body.has("json")));
  if (const std::optional<job_entry> replica =
          command == "logs" ? find_replica(*this, config_, asked.body.text("id")) : std::nullopt) {
    const std::string output = bridge_.output_of(replica->port.value());
    if (asked.body.has("follow")) throw input_error{"under Slurm, use tail -f on " + output};
    asked.from->send(message{}.add("output", output));
    return asked.from->finish();
  }
  static const std::map<std::string_view, std::string_view> instead{
      {"submit", "sbatch"},
      {"run", "srun"},
      {"cancel", "scancel"},
      {"wait", "sbatch --wait"},
      {"update", "scontrol update"},
      {"hold", "scontrol hold"},
      {"release", "scontrol release"},
      {"rerun", "scontrol requeue"},
      {"show", "scontrol show job"},
      {"history", "sacct"},
      {"logs", "the job's --output file"},
      {"drain", "scontrol update NodeName=NODE State=DRAIN Reason=WHY"},
      {"restore", "scontrol update NodeName=NODE State=RESUME"}};
  const auto found = instead.find(command);
  throw input_error{fmt::format("Slurm runs this cluster's jobs, so use {}",
                                found != instead.end() ? found->second : "its commands")};
}

void slurm_host::check(const serve_config& next) const {
  if (!next.options.gpus.empty()) {
    throw input_error{
        "gpus in [runtime] is for one machine; under Slurm, the partition says which"};
  }
}

std::vector<std::string> slurm_host::warnings() const {
  std::vector<std::string> lines = bridge_.warnings();
  if (!trouble_.empty()) lines.push_back(trouble_);
  return lines;
}

std::vector<metric> slurm_host::metrics() const {
  const auto number = [](std::int64_t count) { return static_cast<double>(count); };
  return {{"allot_slurm_cycles_total", "Cycles, with those that failed", number(cycles_)},
          {"allot_slurm_cycle_seconds", "How long the last cycle took", to_seconds(cycle_time_)},
          {"allot_slurm_queries_total", "Commands that read from Slurm", number(slurm_.queries())},
          {"allot_slurm_changes_total", "Commands that change a job", number(slurm_.changes())},
          {"allot_slurm_up", "1 if all of the last cycle's commands worked",
           trouble_.empty() ? 1.0 : 0.0}};
}

}  // namespace allot::runtime::slurm
