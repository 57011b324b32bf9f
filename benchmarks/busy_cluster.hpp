#pragma once

#include <allot/presets/options.hpp>
#include <allot/sim/synthetic.hpp>
#include <queue>
#include <string>
#include <vector>

namespace allot::bench {

/// The size of a busy cluster. Accounts come in teams of ten.
struct scale {
  int gpus = 1024;
  int waiting = 3000;
  int accounts = 150;

  [[nodiscard]] cluster machines() const { return cluster::uniform(gpus / 8, 8, "H100"); }

  [[nodiscard]] static std::string account(int number) {
    return "t" + std::to_string(number / 10) + "/u" + std::to_string(number % 10);
  }

  [[nodiscard]] presets::options options() const {
    presets::options made{.time_slice = {.lend_idle = true}};
    for (int number = 0; number < accounts; ++number) {
      made.budgets.lines.push_back({account(number), 1.0 + number % 3});
    }
    return made;
  }
};

/// Keeps a scheduler in a steady state: the cluster full, and the queue at one length. Each job
/// that ends is replaced by one of the same account, drawn from the demo's mix.
template <class Scheduler>
class busy_cluster {
 public:
  busy_cluster(Scheduler scheduler, const scale& size) : scheduler_{std::move(scheduler)} {
    for (int number = 0; number < size.accounts; ++number) names_.push_back(scale::account(number));
    // About one job runs for each eight GPUs.
    const int jobs = size.waiting + size.gpus / 8;
    jobs_.resize(static_cast<std::size_t>(jobs));
    for (job_id id = 0; id < jobs_.size(); ++id) {
      draw(id);
      static_cast<void>(scheduler_.submit(now_, request_));
    }
  }

  /// Chooses the next event. This is the host's work, so it is not timed.
  void prepare() {
    for (const decision& next : decisions_) obey(next);
    decisions_ = {};
    while (!exits_.empty() && exits_.top().at != jobs_[exits_.top().run.job].ends) exits_.pop();
    if (ended_) {
      next_ = kind::submit;
      draw(*std::exchange(ended_, std::nullopt));
    } else if (exits_.empty() || scheduler_.next_wakeup() < exits_.top().at) {
      next_ = kind::expiry;
      now_ = scheduler_.next_wakeup();
    } else {
      next_ = kind::release;
      leaving_ = exits_.top();
      exits_.pop();
      now_ = std::exchange(jobs_[leaving_.run.job].ends, never);
      if (leaving_.result == outcome::completed) ended_ = leaving_.run.job;
    }
  }

  /// One submit, release or expiry, with its `decide`.
  std::span<const decision> event() {
    if (next_ == kind::submit) static_cast<void>(scheduler_.submit(now_, request_));
    if (next_ == kind::release)
      static_cast<void>(scheduler_.released(now_, leaving_.run, leaving_.result));
    return decisions_ = scheduler_.decide(now_);
  }

  [[nodiscard]] const Scheduler& scheduler() const { return scheduler_; }
  [[nodiscard]] instant now() const { return now_; }

 private:
  enum class kind { submit, release, expiry };

  struct progress {
    duration left{};
    instant ends = never;
  };

  struct exit {
    instant at{};
    run_id run{};
    outcome result = outcome::completed;

    bool operator>(const exit& other) const {
      return std::tie(at, run.job) > std::tie(other.at, other.run.job);
    }
  };

  void draw(job_id id) {
    const runtime::task task = sim::detail::draw_job(dice_, 128);
    request_ = task.request;
    request_.id = id;
    request_.account = names_[id % names_.size()];
    jobs_[id] = {task.length};
  }

  void obey(const decision& next) {
    progress& job = jobs_[next.run.job];
    if (next.what == action::start) {
      job.ends = now_ + job.left;
      exits_.push({job.ends, next.run, outcome::completed});
    } else if (next.what == action::preempt && job.ends > now_ + checkpoint) {
      job.left = job.ends - now_;
      job.ends = now_ + checkpoint;
      exits_.push({job.ends, next.run, outcome::preempted});
    }
  }

  static constexpr duration checkpoint = std::chrono::seconds{60};

  Scheduler scheduler_;
  std::vector<std::string> names_;
  std::vector<progress> jobs_;
  std::priority_queue<exit, std::vector<exit>, std::greater<>> exits_;
  std::span<const decision> decisions_;
  std::optional<job_id> ended_;
  detail::random dice_{1};
  job<> request_;
  exit leaving_;
  kind next_ = kind::expiry;
  instant now_{};
};

}  // namespace allot::bench
