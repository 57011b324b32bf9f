#pragma once

#include <allot/detail/min_tree.hpp>
#include <allot/engine/facts.hpp>
#include <allot/sim/detail/replica_set.hpp>
#include <allot/sim/detail/script.hpp>
#include <allot/sim/schedule.hpp>
#include <allot/sim/workload.hpp>
#include <map>
#include <queue>
#include <stdexcept>
#include <tuple>

namespace allot::sim {

/// Plays the host for a scheduler: it submits a workload's jobs, runs them, and obeys every
/// decision. All events of one instant are delivered before the scheduler decides.
template <class Scheduler, class Data>
class simulator {
 public:
  /// The workload must outlive the simulator.
  simulator(Scheduler scheduler, const workload<Data>& load)
      : scheduler_{std::forward<Scheduler>(scheduler)},
        load_{&load},
        arrivals_{load.jobs, &task<Data>::submit},
        events_{load.events, &node_event::at},
        changes_{load.changes, &job_change<Data>::at},
        others_{load.others, &other_work::at},
        progress_(load.jobs.size()) {
    out_.jobs.resize(load.jobs.size());
    if constexpr (takes_changes) {
      for (const booking& next : load.bookings) require(scheduler_.book({}, next));
    } else if (!load.bookings.empty() || !load.changes.empty() || !load.others.empty()) {
      require({error_code::refused, "this scheduler takes no bookings, changes or other work"});
    }
    next_demand_.reset(load.services.size());
    next_settling_.reset(load.services.size());
    for (std::size_t which = 0; which < load.services.size(); ++which) {
      replicas_.emplace_back(which);
      next_demand_.set(which, 0);
    }
  }

  /// Plays every instant up to and including `time`, or to the end if that comes first.
  void run_to(instant time) {
    run_to(time, [](instant /*now*/, std::size_t /*jobs_over*/) {});
  }

  /// The same, and after each instant calls `watch(now, jobs_over)`, as a progress bar needs.
  void run_to(instant time, auto watch) {
    const instant until = load_->until.value_or(never);
    for (instant now = next_instant(); now <= std::min(time, until) && !is_over(now);
         now = next_instant()) {
      play(now, now < until);
      watch(now, arrivals_.played() - unfinished_);
      if (now == until) break;
    }
    if (time < until && time > now_ && !is_over(time)) play(time, true);
  }

  /// Plays to the end, and returns what happened.
  [[nodiscard]] schedule finish() && {
    run_to(never);
    out_.end = load_->until.value_or(last_end_);
    // A replay that stalled may leave runs that began after the last one ended.
    if (!out_.runs.empty()) out_.end = std::max(out_.end, out_.runs.back().start);
    for (row& run : out_.runs) run.end = std::min(run.end, out_.end);
    for (const detail::replica_set& service : replicas_) service.finish(out_.end, out_);
    std::erase_if(out_.service_rows, [this](const row& late) { return late.start >= out_.end; });
    for (row& stretch : out_.service_rows) stretch.end = std::min(stretch.end, out_.end);
    std::stable_sort(out_.service_rows.begin(), out_.service_rows.end(),
                     [](const row& left, const row& right) { return left.start < right.start; });
    return std::move(out_);
  }

  [[nodiscard]] const Scheduler& scheduler() const { return scheduler_; }

  /// What has happened so far. Runs that go on have no end yet.
  [[nodiscard]] const schedule& so_far() const { return out_; }

 private:
  struct progress {
    duration done{};
    /// Its current run, and when that began to make progress.
    std::size_t row = 0;
    instant works_from{};
    std::uint32_t attempt = 0;
  };

  /// The end of a run, as last foreseen.
  struct exit {
    instant at{};
    std::size_t row = 0;
    bool on_notice = false;

    [[nodiscard]] bool operator>(const exit& other) const {
      return std::tie(at, row) > std::tie(other.at, other.row);
    }
  };

  /// A stand-in for a scheduler need not have the events that its workloads do not use.
  static constexpr bool takes_changes = requires(Scheduler & scheduler) {
    scheduler.book(instant{}, booking{});
  };

  /// With nothing to come, jobs that make no progress for this long never will.
  static constexpr duration stalled = std::chrono::hours{400 * 24};

  [[nodiscard]] bool is_over(instant now) const {
    if (now >= never) return true;
    if (load_->until || !arrivals_.is_over()) return false;
    return unfinished_ == 0 ||
           (next_scripted() == never && now > last_change_ + stalled && !anything_works(now));
  }

  /// Whether a run is past its restart, or will be by the time that anything next happens.
  [[nodiscard]] bool anything_works(instant next) const {
    bool works = false;
    scheduler_.view().each_run([&](const run_record& run) {
      if (run.is_replica()) return;
      const progress& job = progress_[run.id.job];
      works |= job.works_from < std::min(next, out_.runs[job.row].notice);
    });
    return works;
  }

  [[nodiscard]] instant next_scripted() const {
    return std::min({arrivals_.next(), events_.next(), changes_.next(), others_.next()});
  }

  [[nodiscard]] instant next_instant() {
    while (!exits_.empty() && is_stale(exits_.top())) exits_.pop();
    instant next = std::min(scheduler_.next_wakeup(), exits_.empty() ? never : exits_.top().at);
    next = std::min(
        {next, next_scripted(), instant{next_demand_.least()}, instant{next_settling_.least()}});
    return std::max(next, now_);
  }

  [[nodiscard]] bool is_stale(const exit& next) const {
    const row& run = out_.runs[next.row];
    return run.end != never || next.on_notice != (run.notice != never);
  }

  /// The last instant of a run with `until` only ends what is due.
  void play(instant now, bool decide) {
    now_ = now;
    end_due_runs();
    if (!decide) return;
    events_.play_to(now, [this](std::size_t which) { apply(load_->events[which]); });
    while (next_demand_.least() <= now.count()) report_demand(next_demand_.first());
    arrivals_.play_to(now, [this](std::size_t which) { submit(which); });
    if constexpr (takes_changes) {
      changes_.play_to(now, [this](std::size_t which) { change(which); });
      others_.play_to(now, [this](std::size_t which) { apply(load_->others[which]); });
    }
    do {
      for (const decision& next : scheduler_.decide(now)) obey(next);
      end_due_runs();
    } while (scheduler_.next_wakeup() <= now);
    while (next_settling_.least() <= now.count()) {
      const std::size_t which = next_settling_.first();
      replicas_[which].settle(now, out_);
      next_settling_.set(which, replicas_[which].next_warm().count());
    }
  }

  void submit(std::size_t which) {
    request_ = load_->jobs[which].request;
    request_.id = which;
    terms& agreed = out_.jobs[which];
    agreed.submitted = true;
    last_change_ = now_;
    if (status answer = scheduler_.submit(now_, request_); !answer) {
      agreed.rejected = true;
      out_.rejections.push_back({which, std::move(answer)});
      return;
    }
    const job_record& record = *scheduler_.view().find(which);
    agreed.size = record.size;
    agreed.min_runtime = record.min_runtime;
    if (record.protection.minimum != forever) agreed.limit_effect = record.limit.effect;
    ++unfinished_;
  }

  void change(std::size_t which) {
    const job_change<Data>& wanted = load_->changes[which];
    if (wanted.job >= load_->jobs.size())
      require({error_code::unknown, "a change names no job of the workload"});
    last_change_ = now_;
    job<Data>& kept =
        changed_.try_emplace(wanted.job, load_->jobs[wanted.job].request).first->second;
    request_ = kept;
    if (status answer = ask_for(wanted); !answer) {
      out_.refused_changes.push_back({which, std::move(answer)});
      return;
    }
    kept = request_;
    const job_record& record = *scheduler_.view().find(wanted.job);
    out_.revisions.push_back({wanted.job, now_, kept.account, record.size, record.min_runtime,
                              record.priority, record.resumable, record.held});
  }

  /// Leaves the job's request, as it would then be, in `request_`.
  status ask_for(const job_change<Data>& wanted) {
    switch (wanted.action) {
      case job_action::hold: return scheduler_.hold(now_, wanted.job);
      case job_action::lift_hold: return scheduler_.lift_hold(now_, wanted.job);
      case job_action::extend:
        if (wanted.longer.min_runtime) request_.min_runtime = wanted.longer.min_runtime;
        if (wanted.longer.time_limit) request_.time_limit = wanted.longer.time_limit;
        return scheduler_.extend(now_, wanted.job, wanted.longer);
      case job_action::amend: break;
    }
    if (wanted.edit) wanted.edit(request_);
    request_.id = wanted.job;
    return scheduler_.amend(now_, request_);
  }

  void apply(const other_work& other) {
    last_change_ = now_;
    require(scheduler_.set_taken(now_, other.node, other.cpus, other.memory_gib));
  }

  void report_demand(std::size_t which) {
    const traffic& service = load_->services[which];
    require(scheduler_.demand(now_, service.service, service.curve.at(now_)));
    next_demand_.set(which, service.curve.next_change(now_).count());
  }

  void apply(const node_event& event) {
    last_change_ = now_;
    const status answer =
        event.action == node_action::drain  ? scheduler_.drain(now_, event.node, all_gpus)
        : event.action == node_action::fail ? scheduler_.fail(now_, event.node, all_gpus)
                                            : scheduler_.restore(now_, event.node, all_gpus);
    if (answer.code != error_code::duplicate) require(answer);
    if (event.action != node_action::fail) return;
    std::vector<run_id> hit;
    scheduler_.view().each_holder({{event.node, all_gpus}},
                                  [&](const run_record& run) { hit.push_back(run.id); });
    for (const run_id run : hit) {
      if (run.job >= first_service_id) {
        stop_replica(run, outcome::lost);
      } else {
        end_run(progress_[run.job].row, ending::lost);
      }
    }
  }

  void obey(const decision& next) {
    if (next.is_replica()) return obey_for_service(next);
    progress& job = progress_[next.run.job];
    if (next.what == action::start) {
      job.row = out_.runs.size();
      job.works_from = now_ + (job.attempt > 0 ? load_->restart : duration{});
      job.attempt = next.run.attempt;
      out_.runs.push_back(out_.begin_row(next.run.job, now_, next.gpus));
      exits_.push({job.works_from + load_->jobs[next.run.job].length - job.done, job.row, false});
    }
    row& run = out_.runs[job.row];
    if (next.what == action::preempt) {
      run.notice = now_;
      run.why = next.why;
      exits_.push({now_ + load_->checkpoint, job.row, true});
    } else if (next.funded) {
      run.funded = now_;
    }
  }

  /// Replicas stop at once, and those of time 0 are warm, as in a cluster that was already serving.
  void obey_for_service(const decision& next) {
    const std::size_t which = service_number(next.run.job);
    if (which >= replicas_.size()) throw std::invalid_argument{"allot: a service has no traffic"};
    if (next.what == action::preempt) return stop_replica(next.run, outcome::preempted);
    const duration warmup = now_ > instant::zero() ? load_->services[which].warmup : duration{};
    replicas_[which].launch({next.run, next.gpus, now_, now_ + warmup, next.funded});
    next_settling_.set(which, now_.count());
  }

  void stop_replica(run_id run, outcome result) {
    replicas_[service_number(run.job)].stop(run, now_, out_);
    next_settling_.set(service_number(run.job), now_.count());
    require(scheduler_.released(now_, run, result));
  }

  void end_due_runs() {
    for (; !exits_.empty() && exits_.top().at <= now_; exits_.pop()) {
      if (is_stale(exits_.top())) continue;
      end_run(exits_.top().row, exits_.top().on_notice ? ending::preempted : ending::completed);
    }
  }

  void end_run(std::size_t which, ending how) {
    row& run = out_.runs[which];
    progress& job = progress_[run.owner];
    run.end = last_end_ = now_;
    if (how != ending::preempted || run.notice > job.works_from) last_change_ = now_;
    run.outcome = how;
    if (how == ending::preempted) job.done += std::max(run.notice - job.works_from, duration{});
    const outcome unfinished = how == ending::lost ? outcome::lost : outcome::preempted;
    require(scheduler_.released(now_, {run.owner, job.attempt},
                                how == ending::completed ? outcome::completed : unfinished));
    if (scheduler_.view().find(run.owner) == nullptr) --unfinished_;
  }

  static void require(const status& answer) {
    if (!answer) throw std::invalid_argument{"allot: " + answer.message};
  }

  Scheduler scheduler_;
  const workload<Data>* load_;
  schedule out_;
  detail::script arrivals_;
  detail::script events_;
  detail::script changes_;
  detail::script others_;
  /// The requests of the jobs that a change has named.
  std::map<std::size_t, job<Data>> changed_;
  std::vector<progress> progress_;
  std::vector<detail::replica_set> replicas_;
  /// For each service: when its demand next changes, and when its replicas have or will.
  allot::detail::min_tree next_demand_;
  allot::detail::min_tree next_settling_;
  std::priority_queue<exit, std::vector<exit>, std::greater<>> exits_;
  job<Data> request_;
  std::size_t unfinished_ = 0;
  instant now_{};
  instant last_end_{};
  instant last_change_{};
};

/// Replays a workload through a scheduler, which is left as the replay ends.
template <class Scheduler, class Data>
[[nodiscard]] schedule simulate(Scheduler&& scheduler, const workload<Data>& load) {
  return simulator<Scheduler&, Data>{scheduler, load}.finish();
}

}  // namespace allot::sim
