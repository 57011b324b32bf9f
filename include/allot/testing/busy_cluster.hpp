#pragma once

#include <allot/presets/options.hpp>
#include <allot/sim/synthetic.hpp>
#include <functional>
#include <queue>
#include <string>
#include <tuple>
#include <vector>

namespace allot::testing {

/// The size of a busy cluster. Accounts come in teams of ten.
struct cluster_scale {
  int gpus = 1024;
  int waiting = 3000;
  int accounts = 150;
  /// The first jobs are all of a node or more, as nearly all that wait are in the end. That spares
  /// a vast cluster the millions of events in which the small ones would leave.
  bool starts_settled = false;

  [[nodiscard]] cluster machines() const { return cluster::uniform(gpus / 8, 8, "H100"); }

  [[nodiscard]] static std::string account(int number) {
    return "t" + std::to_string(number / 10) + "/u" + std::to_string(number % 10);
  }

  /// Budgets for those accounts, with lending on.
  [[nodiscard]] presets::options options() const {
    presets::options made{.time_slice = {.lend_idle = true}};
    for (int number = 0; number < accounts; ++number) {
      made.budgets.lines.push_back({account(number), 1.0 + number % 3});
    }
    return made;
  }
};

/// Keeps a scheduler in a steady state: the cluster full, and the queue at one length. Each job
/// that ends is replaced by one of the same account, drawn from the demo's mix. Services hear of
/// the demand that is given, and otherwise hold their minimums.
template <class Scheduler>
class busy_cluster {
 public:
  using job_type = typename Scheduler::job_type;
  /// Fills in the `data` of a job that is about to be submitted at that time.
  using decorator = std::function<void(job_type&, instant)>;

  /// The scheduler must be new, on as many GPUs as `size.machines()`. Throws
  /// `std::invalid_argument` here or later if it refuses a job.
  busy_cluster(Scheduler scheduler, const cluster_scale& size, decorator decorate = {},
               std::vector<sim::traffic> services = {})
      : scheduler_{std::move(scheduler)},
        decorate_{std::move(decorate)},
        services_{std::move(services)},
        next_demand_(services_.size()) {
    for (int number = 0; number < size.accounts; ++number)
      names_.push_back(cluster_scale::account(number));
    // About one job runs for each eight GPUs.
    const int jobs = size.waiting + size.gpus / 8;
    jobs_.resize(static_cast<std::size_t>(jobs));
    for (job_id id = 0; id < jobs_.size(); ++id) {
      draw(id);
      while (size.starts_settled && request_.gpus < 8) draw(id);
      require(scheduler_.submit(now_, request_));
    }
    prepare();
  }

  /// Plays events until `time`.
  void warm_up(instant time) {
    for (; now_ < time; prepare()) event();
  }

  /// Obeys the last event's decisions and chooses the next. This is the host's work, so it is not
  /// timed.
  void prepare() {
    for (const decision& next : decisions_) obey(next);
    decisions_ = {};
    while (!exits_.empty() && exits_.top().number != jobs_[exits_.top().run.job].exit) exits_.pop();
    const auto demand = std::min_element(next_demand_.begin(), next_demand_.end());
    const instant next_exit = exits_.empty() ? never : exits_.top().at;
    if (ended_) {
      next_ = kind::submit;
      draw(*std::exchange(ended_, std::nullopt));
    } else if (!retired_.empty()) {
      next_ = kind::release;
      leaving_ = {now_, retired_.back(), outcome::preempted};
      retired_.pop_back();
    } else if (demand != next_demand_.end() && *demand < never &&
               *demand <= std::min(next_exit, scheduler_.next_wakeup())) {
      next_ = kind::demand;
      now_ = *demand;
      asking_ = static_cast<std::size_t>(demand - next_demand_.begin());
      asked_ = services_[asking_].curve.at(now_);
      *demand = services_[asking_].curve.next_change(now_);
    } else if (exits_.empty() || scheduler_.next_wakeup() < next_exit) {
      next_ = kind::expiry;
      now_ = scheduler_.next_wakeup();
      if (now_ >= never) require({error_code::refused, "no job runs, and none ever will"});
    } else {
      next_ = kind::release;
      leaving_ = exits_.top();
      exits_.pop();
      now_ = leaving_.at;
      if (leaving_.result == outcome::completed || !jobs_[leaving_.run.job].resumable)
        ended_ = leaving_.run.job;
    }
  }

  /// One submit, release, expiry or change of demand, with its `decide`.
  std::span<const decision> event() {
    if (next_ == kind::submit) require(scheduler_.submit(now_, request_));
    if (next_ == kind::release) require(scheduler_.released(now_, leaving_.run, leaving_.result));
    if (next_ == kind::demand) require(scheduler_.demand(now_, services_[asking_].service, asked_));
    return decisions_ = scheduler_.decide(now_);
  }

  [[nodiscard]] const Scheduler& scheduler() const { return scheduler_; }
  [[nodiscard]] instant now() const { return now_; }

 private:
  enum class kind { submit, release, expiry, demand };

  struct progress {
    duration left{};
    bool resumable = true;
    instant ends = never;
    /// The one of its exits that still holds.
    std::uint64_t exit = 0;
  };

  struct exit {
    instant at{};
    run_id run{};
    outcome result = outcome::completed;
    std::uint64_t number = 0;

    bool operator>(const exit& other) const {
      return std::tie(at, run.job) > std::tie(other.at, other.run.job);
    }
  };

  static void require(const status& answer) {
    if (!answer) throw std::invalid_argument{"allot: " + answer.message};
  }

  void draw(job_id id) {
    const auto task = sim::detail::draw_job<decltype(request_.data)>(dice_, 128);
    request_ = task.request;
    request_.id = id;
    request_.account = names_[id % names_.size()];
    request_.user = request_.account;
    if (decorate_) decorate_(request_, now_);
    jobs_[id] = {task.length, request_.resumable};
  }

  void obey(const decision& next) {
    if (next.is_replica()) {
      if (next.what == action::preempt) retired_.push_back(next.run);
      return;
    }
    progress& job = jobs_[next.run.job];
    if (next.what == action::start) {
      job.ends = now_ + job.left;
      exits_.push({job.ends, next.run, outcome::completed, job.exit = ++foreseen_});
    } else if (next.what == action::preempt && job.ends > now_ + checkpoint) {
      job.left = job.ends - now_;
      job.ends = now_ + checkpoint;
      exits_.push({job.ends, next.run, outcome::preempted, job.exit = ++foreseen_});
    }
  }

  static constexpr duration checkpoint = std::chrono::seconds{60};

  Scheduler scheduler_;
  decorator decorate_;
  std::vector<sim::traffic> services_;
  std::vector<instant> next_demand_;
  /// The service whose demand is the next event, and its GPUs.
  std::size_t asking_ = 0;
  int asked_ = 0;
  std::vector<run_id> retired_;
  std::vector<std::string> names_;
  std::vector<progress> jobs_;
  std::priority_queue<exit, std::vector<exit>, std::greater<>> exits_;
  std::span<const decision> decisions_;
  std::optional<job_id> ended_;
  allot::detail::random dice_{1};
  job_type request_;
  std::uint64_t foreseen_ = 0;
  exit leaving_;
  kind next_ = kind::expiry;
  instant now_{};
};

}  // namespace allot::testing
