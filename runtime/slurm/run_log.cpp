#include "slurm/run_log.hpp"

namespace allot::runtime::slurm {

run_log::run_log(database& store) : store_{store} {
  store_.migrate("slurm_runs", {R"(
    CREATE TABLE slurm_runs (
      job INTEGER NOT NULL, slurm_start INTEGER NOT NULL, account TEXT NOT NULL, user TEXT NOT NULL,
      gpus REAL NOT NULL, funded INTEGER, ended INTEGER, seen INTEGER NOT NULL, since INTEGER,
      signalled INTEGER, service TEXT NOT NULL, attempt INTEGER NOT NULL, port INTEGER NOT NULL,
      PRIMARY KEY (job, slurm_start)) WITHOUT ROWID)"});
  store_.run("SELECT * FROM slurm_runs", {}, [this](const sql_row& found) {
    const run_row row{.job = static_cast<job_id>(found.number(0)),
                      .slurm_start = instant{found.number(1)},
                      .account = found.text(2),
                      .user = found.text(3),
                      .gpus = found.real(4),
                      .funded = found.time(5),
                      .ended = found.time(6),
                      .seen = instant{found.number(7)},
                      .since = found.time(8),
                      .signalled = found.time(9),
                      .service = found.text(10),
                      .attempt = static_cast<std::uint32_t>(found.number(11)),
                      .port = static_cast<int>(found.number(12))};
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
    if (row.signalled) past.worked += std::max(*row.ended - row.slurm_start, duration{});
  }
  return past;
}

void run_log::save(instant now, duration window) {
  const bool tidy = now - tidied_at_ >= std::chrono::minutes{1};
  if (changed_.empty() && !tidy) return;
  store_.transaction([&] {
    for (const key& which : changed_) {
      const run_row& row = rows_.at(which);
      store_.run("INSERT OR REPLACE INTO slurm_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 {row.job, row.slurm_start, row.account, row.user, row.gpus, row.funded, row.ended,
                  now, row.since, row.signalled, row.service, row.attempt, row.port});
    }
    if (!tidy) return;
    store_.run("UPDATE slurm_runs SET seen = ? WHERE ended IS NULL", {now});
    store_.run("DELETE FROM slurm_runs WHERE ended < ?", {now - window});
  });
  changed_.clear();
  store_.flush();
  if (!tidy) return;
  tidied_at_ = now;
  std::erase_if(rows_,
                [&](const auto& entry) { return entry.second.ended.value_or(now) < now - window; });
}

}  // namespace allot::runtime::slurm
