#include "hosts/slurm/orders.hpp"

#include <fmt/format.h>

#include "hosts/slurm/notation.hpp"
#include "hosts/slurm/task.hpp"

namespace allot::runtime::slurm {
namespace {

launch update(const std::string& label, const job_line& line, std::vector<std::string> changes) {
  changes.insert(changes.begin(), {"scontrol", "update", "JobId=" + label});
  if (tasks_to_keep(line) > 0) changes.push_back(fmt::format("NumTasks={}", tasks_to_keep(line)));
  return slurm_command(std::move(changes));
}

launch update(const job_line& line, std::vector<std::string> changes) {
  return update(label_of(line), line, std::move(changes));
}

/// Left to itself, Slurm spreads 8 GPUs over two nodes as 7 and 1.
std::vector<std::string> even_spread(const job_line& line, int nodes, const dialect& speaks) {
  std::vector<std::string> changes;
  if (line.gpus == 0 || line.gpus % nodes != 0 || line.processes % nodes != 0) return changes;
  const bool spreads = line.min_nodes > 1 && !line.asks_by_node;
  const bool counts_tasks = line.may_lose_tasks ? speaks.takes_both_task_counts() : spreads;
  if (line.processes > nodes && counts_tasks)
    changes.push_back(fmt::format("TasksPerNode={}", line.processes / nodes));
  if (!spreads || line.asks_by_task) return changes;
  if (!speaks.takes_both_gpu_counts()) changes.emplace_back("TresPerJob=");
  changes.push_back(
      fmt::format("Gres=gpu:{}{}{}", line.model, line.model.empty() ? "" : ":", line.gpus / nodes));
  return changes;
}

}  // namespace

launch slurm_command(std::vector<std::string> arguments) {
  launch what{.command = std::move(arguments)};
  std::erase_if(what.environment, [](const std::string& variable) {
    for (const char* prefix :
         {"SQUEUE_", "SINFO_", "SCONTROL_", "SCANCEL_", "SBATCH_", "SACCT_", "SACCTMGR_"}) {
      if (variable.starts_with(prefix)) return true;
    }
    return false;
  });
  set_variable(what.environment, "SLURM_TIME_FORMAT", "%s");
  // Otherwise a long list of tasks is cut short.
  set_variable(what.environment, "SLURM_BITSTR_LEN", "0");
  return what;
}

order hold(const job_line& line, std::string_view reason, bool keep) {
  const own_terms terms = terms_of(line);
  std::vector<std::string> changes{"Priority=0",
                                   "AdminComment=" + waiting_mark(reason, terms.expedited)};
  order made;
  if (is_tied(line)) {
    // Under priority/basic a new nice value lifts a hold, so it needs a step of its own.
    if (terms.nice != line.nice) {
      made.steps.push_back(update(line, {"Priority=0", "AdminComment=" + line.admin_comment,
                                         fmt::format("Nice={}", terms.nice)}));
    }
    const duration time_min =
        std::min(terms.time_min, terms.limit.value_or(line.limit.value_or(forever)));
    changes.push_back("ReqNodeList=" + joined(terms.nodes));
    if (terms.excluded) changes.push_back("ExcNodeList=" + joined(*terms.excluded));
    if (terms.limit) changes.push_back("TimeLimit=" + limit_text(*terms.limit));
    if (!terms.preference.empty()) changes.push_back("Prefer=" + terms.preference);
    changes.push_back(fmt::format("TimeMin={}", time_min / std::chrono::minutes{1}));
  }
  if (keep && holder_of(line) == holder::nobody) {
    const bool by_administrator = mark_of(line) == mark_kind::none && line.reason == "JobHeldAdmin";
    changes.push_back("Comment=" +
                      comment_for(line, by_administrator ? holder::administrator : holder::owner));
  }
  made.steps.push_back(update(line, std::move(changes)));
  return made;
}

order show_mark(std::span<const job_line* const> lines, const std::string& mark) {
  std::vector<std::string> labels;
  for (const job_line* line : lines) labels.push_back(label_of(*line));
  // The plugin's hold counts as the owner's. This makes it an administrator's.
  return {{update(joined(labels), *lines.front(), {"Priority=0", "AdminComment=" + mark})}};
}

order release(job_id id, const job_line& line, const tie& to, const dialect& speaks) {
  const auto nodes = static_cast<int>(to.nodes.size());
  std::vector<std::string> changes = even_spread(line, nodes, speaks);
  const bool keeps_tasks = !changes.empty() || !speaks.takes_both_task_counts();
  // Slurm would add nodes up to the top of a range, and checks counts by the node against its foot.
  if (line.max_nodes > nodes || (nodes > 1 && (to.others || !changes.empty())))
    changes.push_back(fmt::format("NumNodes={0}-{0}", nodes));
  changes.push_back(to.others ? "ExcNodeList=" + joined(*to.others)
                              : "ReqNodeList=" + joined(to.nodes));
  // With no TimeMin, backfill cannot cut the job's time limit.
  changes.insert(changes.end(), {"TimeMin=0", "AdminComment=" + to.mark});
  if (to.limit) changes.push_back("TimeLimit=" + limit_text(*to.limit));
  if (to.drops_preference) changes.emplace_back("Prefer=");
  order made{{update(label_of(id), line, std::move(changes)),
              slurm_command({"scontrol", "release", label_of(id)})}};
  if (line.may_lose_tasks && !keeps_tasks) made.steps.push_back(update(label_of(id), line, {}));
  return made;
}

order boost(job_id id, const job_line& line) {
  return {{update(label_of(id), line, {"Priority=4294967293"})}};
}

order signal_script(job_id id) {
  return {{slurm_command({"scancel", "--signal=TERM", "--full", label_of(id)})}};
}

order give_notice(job_id id, const job_line& line, std::string_view cause, bool comes_back,
                  const std::optional<own_signal>& signal) {
  order made;
  if (comes_back) {
    own_terms terms = terms_of(line);
    terms.expedited = false;
    made.steps.push_back(
        update(label_of(id), line, {"AdminComment=" + interrupted_mark(cause, terms)}));
  }
  // scancel waits and waits for a job that is suspended, or whose nodes are still booting.
  if (line.state != "RUNNING") return made;
  const std::string own = "--signal=" + (signal ? signal->name : "TERM");
  if (signal && signal->to_batch_script && line.is_batch) {
    made.steps.push_back(slurm_command({"scancel", own, "--batch", label_of(id)}));
  } else if (line.has_steps) {
    // An srun that gets SIGTERM kills its step at once, so --full would leave that no grace.
    made.steps.push_back(slurm_command({"scancel", own, label_of(id)}));
  } else if (line.is_batch) {
    made.steps.push_back(signal_script(id).steps.at(0));
  }
  return made;
}

order ask_for_script(const job_line& line) {
  return {.steps = {slurm_command(
              {"scontrol", "write", "batch_script", std::to_string(line.number), "-"})},
          .only_asks = true};
}

order ask_for_submit_line(const job_line& line, const settings& site) {
  order made{.only_asks = true};
  if (site.speaks.shows_submit_line()) {
    made.steps.push_back(slurm_command({"scontrol", "show", "job", label_of(line)}));
  } else if (site.has_accounting()) {
    made.steps.push_back(
        slurm_command({"sacct", "--jobs=" + label_of(line), "--allocations", "--duplicates",
                       "--noheader", "--parsable2", "--format=SubmitLine"}));
  }
  return made;
}

order notify(const job_line& line, const std::string& message) {
  return {{slurm_command({"scontrol", "notify", std::to_string(line.number), message})}};
}

order requeue(job_id id) { return {{slurm_command({"scontrol", "requeuehold", label_of(id)})}}; }

order cancel(job_id id) { return {{slurm_command({"scancel", label_of(id)})}}; }

order let_go(const job_line& line) {
  order made = is_tied(line) ? hold(line, "handed back", false) : order{};
  const holder who = holder_of(line);
  const auto run = [&](const char* verb) {
    made.steps.push_back(slurm_command({"scontrol", verb, label_of(line)}));
  };
  // Slurm reports an error for a job that it could never run, yet makes the change. So a second try
  // must pass over the steps that are done.
  const auto is_held_as = [&](std::string_view reason) {
    return line.held && line.reason == reason && !is_tied(line);
  };
  if (who == holder::nobody && (line.held || is_tied(line))) run("release");
  if (who == holder::owner && !is_held_as("JobHeldUser")) run("uhold");
  if (who == holder::administrator && !is_held_as("JobHeldAdmin")) run("hold");
  if (line.may_lose_tasks && !made.steps.empty()) made.steps.push_back(update(line, {}));
  return made;
}

order unmark(const job_line& line) {
  return {{update(line, {"AdminComment=", "Comment=" + comment_for(line, holder::nobody)})}};
}

bool awaits_requeue(const job_line& line) {
  return line.stage == stage::ended && mark_of(line) == mark_kind::interrupted &&
         line.state != "CANCELLED";
}

}  // namespace allot::runtime::slurm
