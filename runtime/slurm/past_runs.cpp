// Charges for runs that ended while allot was not looking.

#include "slurm/bridge.hpp"
#include "slurm/replicas.hpp"
#include "slurm/task.hpp"

namespace allot::runtime::slurm {

void bridge::charge(const run_row& row) {
  if (!row.funded || !row.ended) return;
  // This fails only for a name that no account can have.
  static_cast<void>(engine_->seed_usage(now_, {.account = row.account,
                                               .from = *row.funded,
                                               .until = std::max(*row.ended, *row.funded),
                                               .gpus = row.gpus,
                                               .user = row.user}));
}

bool bridge::add_past_run(job_id id, const sacct_run& run) {
  const run_row* known = log_.find(id, run.start);
  if (!run.end || *run.end < now_ - config_.setup.options.ledger.window) return false;
  if (known != nullptr && known->ended) return false;
  run_row& row = log_.edit(id, run.start);
  if (known == nullptr) {
    // Which nodes it had is not known, so it pays the cluster's mean cost.
    const cluster& machines = engine_->view().cluster();
    row.gpus = run.gpus * static_cast<double>(machines.capacity()) / cost_scale /
               std::max(machines.gpus(), 1);
    row.account = requests_.account_for(run.account, run.user);
    row.user = run.user;
    row.funded = run.start;
  }
  row.ended = run.end;
  charge(row);
  return true;
}

std::size_t bridge::seed(instant now, const std::vector<sacct_run>& accounted) {
  now_ = now;
  for (const auto& [key, row] : log_.rows()) charge(row);
  std::size_t added = 0;
  for (const sacct_run& run : accounted) {
    const std::optional<job_id> id = id_of_label(run.id);
    if (!id || (!run.partition.empty() && run.partition != options_.partition)) continue;
    if (add_past_run(*id, run)) ++added;
  }
  return added;
}

/// For the runs that were going when the last daemon stopped.
void bridge::close_runs_missed() {
  std::map<job_id, const job_line*> lines;
  for (const job_line& line : seen_.jobs) {
    for (const job_id id : ids_of(line)) lines[id] = &line;
  }
  for (const auto& [key, row] : log_.rows()) {
    if (row.ended) continue;
    const job_line* line = lines[row.job];
    instant end = row.seen;
    if (line != nullptr && line->stage != stage::pending && line->start == row.slurm_start) {
      if (line->stage == stage::running) continue;
      end = line->end;
    } else if (line != nullptr) {
      // A requeue sets the submit time anew.
      end = std::max(end, line->submitted);
    }
    log_.edit(row.job, row.slurm_start).ended = std::min(end, now_);
    charge(row);
  }
}

void bridge::charge_if_unseen(job_id id, const job_line& line) {
  if (line.stage != stage::ended || line.nodes.empty() || !is_ours(line)) return;
  if (line.comment == replica_comment || log_.find(id, line.start) != nullptr) return;
  add_past_run(id, {.account = line.account,
                    .user = line.user,
                    .gpus = request_for(id, line).gpus,
                    .start = line.start,
                    .end = line.end});
}

}  // namespace allot::runtime::slurm
