#include "hosts/slurm/other_work.hpp"

#include "hosts/slurm/job_load.hpp"

namespace allot::runtime::slurm {
namespace {

/// What the scheduler counts on one node.
struct own_work {
  load running{};
  /// Runs that are starting or ending. Jobs and nodes are listed at different moments, so the
  /// node's figure may or may not include these.
  load in_doubt{};
};

void count_run(const site_state& site, const tracked_job& job, const resources& per_gpu,
               std::vector<own_work>& own) {
  const live_run& run = job.run.value();
  if (run.is_starting() || !job.line->granted) {
    for (const slice& part : run.gpus) {
      own[part.node].in_doubt += counted_for(per_gpu, std::popcount(part.gpus));
    }
    return;
  }
  for (const node_gpus& part : *job.line->granted) {
    if (const auto node = site.nodes.find(part.node))
      own[*node].running += smaller(part.held, counted_for(per_gpu, std::popcount(part.gpus)));
  }
}

std::vector<own_work> count_own_work(const site_state& site) {
  const facts view = site.scheduler->view();
  std::vector<own_work> own(site.nodes.size());
  for (const auto& [id, job] : site.jobs) {
    if (const job_record* record = job.run && !job.replica ? view.find(id) : nullptr) {
      count_run(site, job, record->per_gpu, own);
    } else if (site.options.shadow && site.awaits_adoption(job) && site.is_ours(*job.line)) {
      // It is about to be tried as a job that waits, and must not be in its own way.
      for (const node_gpus& part : *job.line->granted) {
        if (const auto node = site.nodes.find(part.node)) own[*node].running += part.held;
      }
    }
  }
  return own;
}

}  // namespace

void other_work::follow() {
  const std::vector<own_work> own = count_own_work(site_);
  const cluster& machines = site_.scheduler->view().cluster();
  taken_.resize(own.size());
  for (node_id node = 0; node < own.size(); ++node) {
    if (!machines.has(node)) continue;
    const node_line& line = site_.nodes[node];
    // The scheduler cannot resize a node, so what one has lost counts as taken.
    const load most = line.allocated - own[node].running + site_.nodes.capacity(node) - line.total;
    const load least = most - own[node].in_doubt;
    // A figure that rose for one cycle would break reservations, so in doubt the last one stands.
    load& taken = taken_[node];
    taken = larger(larger(smaller(taken, most), least), {});
    // This fails only for more than a node can have.
    static_cast<void>(site_.scheduler->set_taken(site_.now, node, static_cast<double>(taken.cpus),
                                                 taken.memory_gib()));
  }
}

}  // namespace allot::runtime::slurm
