#include "hosts/slurm/run_log.hpp"

#include "hosts/slurm/replicas.hpp"
#include "hosts/slurm/task.hpp"

namespace allot::runtime::slurm {

run_log::run_log(site_state& site, database& store) : site_{site}, store_{store} {
  store_.migrate("slurm_runs", {R"(
    CREATE TABLE slurm_runs (
      job INTEGER NOT NULL, slurm_start INTEGER NOT NULL, account TEXT NOT NULL, user TEXT NOT NULL,
      gpus REAL NOT NULL, funded INTEGER, ended INTEGER, seen INTEGER NOT NULL, since INTEGER,
      signalled INTEGER, service TEXT NOT NULL, attempt INTEGER NOT NULL, port INTEGER NOT NULL,
      PRIMARY KEY (job, slurm_start)) WITHOUT ROWID)",
                                "ALTER TABLE slurm_runs ADD COLUMN assured INTEGER"});
  store_.run("SELECT * FROM slurm_runs", {}, [this](const sql_row& found) {
    const run_row row{.job = found.number<job_id>("job"),
                      .slurm_start = instant{found.number("slurm_start")},
                      .account = found.text("account"),
                      .user = found.text("user"),
                      .gpus = found.real("gpus"),
                      .funded = found.time("funded"),
                      .ended = found.time("ended"),
                      .seen = instant{found.number("seen")},
                      .since = found.time("since"),
                      .signalled = found.time("signalled"),
                      .service = found.text("service"),
                      .attempt = found.number<std::uint32_t>("attempt"),
                      .port = found.number<int>("port"),
                      .assured = found.time("assured")};
    rows_[{row.job, row.slurm_start}] = row;
  });
}

const run_row* run_log::find(job_id job, instant slurm_start) const {
  const auto found = rows_.find({job, slurm_start});
  return found == rows_.end() ? nullptr : &found->second;
}

run_row& run_log::edit(job_id job, instant slurm_start) {
  changed_.emplace(job, slurm_start);
  return rows_.try_emplace({job, slurm_start}, run_row{job, slurm_start}).first->second;
}

job_past run_log::past_of(job_id job, instant since) const {
  job_past past{.since = since};
  for (auto next = rows_.lower_bound({job, {}}); next != rows_.end(); ++next) {
    const run_row& row = next->second;
    if (row.job != job) break;
    past.since = row.since.value_or(past.since);
    if (!row.ended) continue;
    ++past.attempts;
    detail::count_run(past, row.signalled ? outcome::preempted : outcome::lost,
                      std::max(*row.ended - row.slurm_start, duration{}));
  }
  return past;
}

void run_log::save() {
  const instant now = site_.now;
  const instant oldest = now - site_.config.setup.options.ledger.window;
  const bool tidy = now - tidied_at_ >= std::chrono::minutes{1};
  if (changed_.empty() && !tidy) return;
  store_.transaction([&] {
    for (const key& which : changed_) {
      const run_row& row = rows_.at(which);
      store_.run(
          "INSERT OR REPLACE INTO slurm_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {row.job, row.slurm_start, row.account, row.user, row.gpus, row.funded, row.ended, now,
           row.since, row.signalled, row.service, row.attempt, row.port, row.assured});
    }
    if (!tidy) return;
    store_.run("UPDATE slurm_runs SET seen = ? WHERE ended IS NULL", {now});
    store_.run("DELETE FROM slurm_runs WHERE ended < ?", {oldest});
  });
  changed_.clear();
  store_.flush();
  if (!tidy) return;
  tidied_at_ = now;
  std::erase_if(rows_,
                [&](const auto& entry) { return entry.second.ended.value_or(now) < oldest; });
}

void run_log::charge(const run_row& row) const {
  if (!row.funded || !row.ended) return;
  // This fails only for a name that no account can have.
  static_cast<void>(
      site_.scheduler->seed_usage(site_.now, {.account = row.account,
                                              .from = *row.funded,
                                              .until = std::max(*row.ended, *row.funded),
                                              .gpus = row.gpus,
                                              .user = row.user,
                                              .time_limit = row.assured}));
}

bool run_log::add_past_run(job_id id, const sacct_run& run) {
  const run_row* known = find(id, run.start);
  if (!run.end || *run.end < site_.now - site_.config.setup.options.ledger.window) return false;
  if (known != nullptr && known->ended) return false;
  run_row& row = edit(id, run.start);
  if (known == nullptr) {
    // Which nodes it had is not known, so it pays the cluster's mean cost.
    const cluster& machines = site_.scheduler->view().cluster();
    row.gpus = run.gpus * static_cast<double>(machines.capacity()) / cost_scale /
               std::max(machines.gpus(), 1);
    row.account = site_.requests.account_for(run.account, run.user);
    row.user = run.user;
    row.funded = run.start;
  }
  row.ended = run.end;
  charge(row);
  return true;
}

std::size_t run_log::seed(const std::vector<sacct_run>& accounted) {
  for (const auto& [key, row] : rows_) charge(row);
  std::size_t added = 0;
  for (const sacct_run& run : accounted) {
    const std::optional<job_id> id = id_of_label(run.id);
    if (!id || (!run.partition.empty() && run.partition != site_.options.partition)) continue;
    if (add_past_run(*id, run)) ++added;
  }
  return added;
}

void run_log::close_runs_missed() {
  std::map<job_id, const job_line*> lines;
  for (const job_line& line : site_.seen.jobs) {
    for (const job_id id : ids_of(line)) lines[id] = &line;
  }
  for (const auto& [key, row] : rows_) {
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
    edit(row.job, row.slurm_start).ended = std::min(end, site_.now);
    charge(row);
  }
}

void run_log::charge_if_unseen(job_id id, const job_line& line) {
  if (line.stage != stage::ended || line.nodes.empty() || !site_.is_ours(line)) return;
  if (line.comment == replica_comment || find(id, line.start) != nullptr) return;
  add_past_run(id, {.account = line.account,
                    .user = line.user,
                    .gpus = site_.request_for(id, line).gpus,
                    .start = line.start,
                    .end = line.end});
}

}  // namespace allot::runtime::slurm
