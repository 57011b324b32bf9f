#include "slurm/bridge.hpp"

#include <fmt/format.h>

#include "formats/text.hpp"
#include "slurm/notation.hpp"
#include "slurm/task.hpp"

namespace allot::runtime::slurm {
namespace {

/// Such as `n1:0-3 n2:0-3`.
std::string where_text(const allocation& granted) {
  std::vector<std::string> parts;
  for (const node_gpus& part : granted) {
    std::vector<std::uint32_t> indices;
    for (gpu_mask left = part.gpus; left != 0; left &= left - 1) {
      indices.push_back(static_cast<std::uint32_t>(std::countr_zero(left)));
    }
    parts.push_back(part.node + ":" + fold_numbers(indices));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

}  // namespace

bridge::bridge(const serve_config& config, database& store, bridge_options options)
    : config_{config},
      options_{std::move(options)},
      nodes_{config.setup.machines, options_.priced},
      engine_{open_scheduler(config.setup.policy, padded_setup(), fit_.rule())},
      log_{store},
      shadow_{store} {}

config bridge::padded_setup() const {
  config setup = config_.setup;
  // A job has all its grace, and then Slurm takes a while to end it. Were the scheduler not told,
  // it would give up on such a job, and interrupt another.
  setup.options.time_slice.grace += options_.slurm_settings.kill_wait + std::chrono::seconds{10};
  return setup;
}

void bridge::reloaded(instant now) {
  engine_->reconfigure(now, padded_setup());
  requests_.forget();
  for (auto& [id, job] : jobs_) {
    if (!job.refusal.empty()) job.asked.reset();
  }
}

std::vector<order> bridge::reconcile(instant now, snapshot seen) {
  now_ = now;
  take_in(std::move(seen));
  if (nodes_.follow(now, seen_.nodes, *engine_)) reloaded(now);
  settle_runs();
  storage_trouble_.clear();
  if (options_.shadow) imagine();
  adopt_runs();
  nodes_.tell_health(now, *engine_);
  fit_.refresh(now, engine_->view());
  follow_queue();
  static_cast<void>(engine_->reconsider(now));
  if (!options_.shadow) {
    decide();
    order_runs();
    order_holds();
    order_reasons();
  }
  try {
    log_.save(now, config_.setup.options.ledger.window);
    shadow_.forget_before(now - config_.options.keep);
  } catch (const storage_error& failure) {
    storage_trouble_ = failure.what();
  }
  is_first_cycle_ = false;
  return std::exchange(orders_, {});
}

void bridge::take_in(snapshot seen) {
  fit_.forget();
  seen_ = std::move(seen);
  if (is_first_cycle_) close_runs_missed();
  for (auto& [id, job] : jobs_) job.line = nullptr;
  std::map<std::uint32_t, int> throttles;
  for (const job_line& line : seen_.jobs) {
    if (line.tasks.size() > 1 || line.throttle > 0) throttles[line.array] = line.throttle;
    if (throttles_.contains(line.array)) throttles.try_emplace(line.array, throttles_[line.array]);
    for (const job_id id : ids_of(line)) {
      const auto [found, is_new] = jobs_.try_emplace(id);
      found->second.line = &line;
      if (is_new) found->second.past = log_.past_of(id, line.submitted);
    }
  }
  throttles_ = std::move(throttles);
}

bool bridge::is_ours(const job_line& line) const {
  const std::vector<std::string_view> partitions = split(line.partition, ",");
  return line.takes_gpus() &&
         std::count(partitions.begin(), partitions.end(), options_.partition) > 0;
}

job<fields> bridge::request_for(job_id id, const job_line& line) {
  return requests_.request_for(id, line, line.exclusive ? nodes_.largest(line.model) : 1);
}

job_entry bridge::entry_for(job_id id, const tracked_job& job) const {
  const job_line& line = *job.line;
  job_entry made{.id = id,
                 .attempt = job.past.attempts,
                 .name = line.name,
                 .user = line.user,
                 .account = line.account,
                 .gpus = job.run ? job.run->gpus.count() : line.gpus,
                 .where = line.granted ? where_text(*line.granted) : "",
                 .submitted = line.submitted};
  const facts view = engine_->view();
  const job_record* record = view.find(id);
  if (record != nullptr) made.account = view.accounts().name(record->account);
  if (const auto index = task_index(id)) made.array_index = static_cast<int>(*index);
  if (job.run && job.replica) {
    made.id = job.run->id.job;
    made.attempt = job.run->id.attempt;
    made.port = job.replica->port;
    made.note = "Slurm job " + label_of(id);
    const duration warmup =
        config_.setup.options.realtime.services.at(service_number(made.id)).warmup;
    const bool serves = !job.run->is_starting() && now_ >= line.start + warmup;
    if (!job.run->notice) made.state = serves ? "serving" : "warming";
  }
  if (job.run) {
    if (job.run->is_starting() && !job.replica) made.state = "starting";
    if (made.where.empty()) {
      made.where = fmt::format("{}", fmt::join(nodes_.names_of(job.run->gpus), " "));
    }
  } else if (line.stage == stage::pending && record == nullptr) {
    made.state = "held";
    made.note = job.note;
  } else if (line.stage == stage::pending) {
    if (job.why == cause::rule) made.note = wait_words(job.why);
  } else {
    made.state = lower_case(line.state);
    if (record == nullptr) made.note = "Slurm lists it as " + line.state;
    if (!line.nodes.empty()) made.started = line.start;
    if (line.stage == stage::ended) {
      made.ended = line.end;
      made.exit_code = line.exit_code;
    }
  }
  return made;
}

std::vector<job_entry> bridge::entries(bool ended) const {
  std::vector<job_entry> all;
  for (const auto& [id, job] : jobs_) {
    if (job.line == nullptr || !is_ours(*job.line)) continue;
    if (ended || !job.is_at(stage::ended)) all.push_back(entry_for(id, job));
  }
  return all;
}

std::optional<job_entry> bridge::entry(job_id id) const {
  auto found = jobs_.find(id);
  if (found == jobs_.end() && id <= UINT32_MAX) {
    // An array's own number stands for its first task that waits.
    const auto array = static_cast<std::uint32_t>(id);
    const auto end = jobs_.lower_bound(task_id(array + 1, 0));
    found = std::find_if(jobs_.lower_bound(task_id(array, 0)), end,
                         [](const auto& task) { return task.second.is_at(stage::pending); });
    if (found == end) return std::nullopt;
  }
  if (found == jobs_.end() || found->second.line == nullptr) return std::nullopt;
  job_entry made = entry_for(found->first, found->second);
  if (!is_ours(*found->second.line)) {
    made.state = lower_case(found->second.line->state);
    made.note = "Slurm schedules it, since it takes no GPU in the partition " + options_.partition;
  }
  return made;
}

std::vector<std::string> bridge::warnings() const {
  std::vector<std::string> lines = nodes_.warnings();
  if (options_.shadow) {
    lines.emplace_back("this daemon only watches, and Slurm decides; see `allot shadow`");
  } else if (!seen_.settings.has_plugin) {
    lines.emplace_back(
        "slurm.conf lacks JobSubmitPlugins=lua, so new jobs can start before allot holds them");
  }
  for (const service_program& program : config_.options.services) {
    if (program.health.empty()) continue;
    lines.push_back("the health of " + in_quotes(program.name) + " is not checked under Slurm");
  }
  if (!storage_trouble_.empty()) lines.push_back(storage_trouble_);
  return lines;
}

}  // namespace allot::runtime::slurm
