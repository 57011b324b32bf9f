#include <fmt/core.h>

#include "daemon/access.hpp"
#include "hosts/node/job_manager.hpp"

namespace allot::runtime {

job_entry stored_entry(const stored_job& row, const submission& terms) {
  job_entry entry{.id = row.id,
                  .attempt = row.attempts,
                  .name = terms.name,
                  .user = terms.row.user,
                  .account = terms.request.account,
                  .gpus = terms.request.gpus,
                  .submitted = terms.row.at,
                  .array_index = row.array_index,
                  .cpus = terms.request.cpus,
                  .memory_gib = terms.request.memory_gib};
  if (row.array_index) entry.array = terms.row.origin;
  if (row.end) {
    entry.state = row.end->state;
    entry.note = row.end->note;
    entry.started = row.last_started;
    entry.ended = row.end->at;
    entry.exit_code = row.end->exit_code;
    entry.ran = row.elapsed;
    if (!row.account.empty()) entry.account = row.account;
  }
  return entry;
}

namespace {

std::string why_held(const live_job& job) {
  if (job.row.hold) return "it is held by " + job.row.hold->by + " until `allot release`";
  const std::set<job_id>& after = job.terms->after;
  if (after.size() == 1) return fmt::format("it follows job {}", *after.begin());
  if (!after.empty()) {
    return fmt::format("it follows job {} and {} more", *after.begin(), after.size() - 1);
  }
  if (!job.refusal.empty()) {
    return "it waits for a config that admits it: " + without_advice(job.refusal);
  }
  if (job.terms->at_once) return fmt::format("its array runs {} at a time", *job.terms->at_once);
  return "it waits for its `allot run` to come back";
}

job_entry live_entry(const live_job& job, const facts& known) {
  job_entry entry = stored_entry(job.row, *job.terms);
  if (job.row.end) return entry;
  const job_record* record = known.find(job.row.id);
  if (record != nullptr) entry.account = known.accounts().name(record->account);
  if (job.run != nullptr) {
    entry.attempt = job.run->row.attempt;
    entry.started = job.run->row.started;
    entry.where = job.run->where();
    if (job.run->has_notice) entry.state = to_string(job_state::leaving);
  }
  if (record != nullptr) return entry;
  entry.on_hold = job.row.hold.has_value();
  entry.state = job.run != nullptr ? "running" : "held";
  entry.note = job.run != nullptr ? "it runs on a GPU that is no longer handed out" : why_held(job);
  return entry;
}

}  // namespace

std::optional<job_entry> job_manager::entry(job_id id) {
  if (const auto live = jobs_.find(id); live != jobs_.end()) {
    return live_entry(live->second, node_.scheduler->view());
  }
  const std::optional<stored_job> row = node_.store.job(id);
  if (!row) return std::nullopt;
  return stored_entry(*row, submission{node_.store.submission(row->submission)});
}

std::vector<job_entry> job_manager::entries(bool ended) {
  std::vector<job_entry> all;
  all.reserve(jobs_.size());
  for (const auto& [id, job] : jobs_) {
    if (ended || !job.row.end) all.push_back(live_entry(job, node_.scheduler->view()));
  }
  return all;
}

gradual<std::deque<job_entry>> job_manager::stored_entries() {
  struct progress {
    row_slice rows{};
    std::deque<job_entry> ended{};
    std::vector<job_id> open{};
  };
  return [this, read = std::make_shared<progress>()]() -> std::optional<std::deque<job_entry>> {
    if (node_.store.next_jobs(read->rows)) {
      submission_reader terms{node_.store};
      for (const stored_job& row : node_.store.jobs_in(read->rows)) {
        row.end ? read->ended.push_back(stored_entry(row, terms.of(row)))
                : read->open.push_back(row.id);
      }
      return std::nullopt;
    }
    // Those that have ended since their rows were read would be in neither list.
    for (const job_id id : read->open) {
      if (jobs_.contains(id)) continue;
      if (std::optional<job_entry> job = entry(id)) read->ended.push_back(*std::move(job));
    }
    return std::move(read->ended);
  };
}

}  // namespace allot::runtime
