#include "hosts/node/monitor_keeper.hpp"

namespace allot::runtime {
namespace {

using namespace std::chrono_literals;

constexpr duration driver_patience = 5s;
constexpr duration first_pause = 100ms;
constexpr duration longest_pause = 30s;
/// Without persistence mode, a driver takes several seconds to wake each GPU.
constexpr duration first_stall_limit = 10s;
constexpr duration longest_stall_limit = 160s;

}  // namespace

monitor_keeper::monitor_keeper(event_loop& loop, const topology& machine,
                               std::function<void(const gpu_news&)> hear)
    : loop_{loop},
      machine_{machine},
      hear_{std::move(hear)},
      pause_{first_pause},
      stall_limit_{first_stall_limit} {}

void monitor_keeper::after_reading(std::function<void()> then) { pose({false, std::move(then)}); }

void monitor_keeper::after_trying_cuda(std::function<void()> then) {
  pose({true, std::move(then)});
}

void monitor_keeper::pose(question asked) {
  if (!monitor_ || !trouble_.empty()) return answer({std::move(asked)});
  waiting_.push_back(std::move(asked));
  // Jobs that start in one turn of the loop share one start of CUDA.
  if (asked_.empty() && waiting_.size() == 1) timer_ = loop_.after({}, [this] { ask(); });
}

void monitor_keeper::answer(std::list<question> questions) {
  for (question& next : questions) {
    if (next.then) std::exchange(next.then, {})();
  }
}

void monitor_keeper::leave_alone(const std::set<std::size_t>& gpus) {
  if (!machine_.watched || std::exchange(left_alone_, gpus) == gpus) return;
  start();
}

void monitor_keeper::start() {
  listening_.reset();
  timer_.reset();
  monitor_.reset();
  waiting_.splice(waiting_.begin(), asked_);
  const std::set<std::size_t> closed = left_alone_.value_or(std::set<std::size_t>{});
  if (closed.size() == machine_.gpus.size()) {
    set_trouble("");
    return answer(std::exchange(waiting_, {}));
  }
  try {
    monitor_.emplace(machine_, closed);
    listening_ = loop_.when_ready(monitor_->descriptor(), [this] { listen(); });
  } catch (const std::system_error& failure) {
    return give_up(failure.what());
  }
  waiting_.emplace_back();
  ask();
}

void monitor_keeper::ask() {
  if (!monitor_ || waiting_.empty()) return;
  asked_ = std::exchange(waiting_, {});
  monitor_->request_readings(std::ranges::any_of(asked_, &question::with_cuda));
  timer_ = loop_.after(driver_patience, [this] { stall(); });
}

void monitor_keeper::listen() {
  if (!monitor_) return;
  const gpu_news news = monitor_->news();
  if (!news.failure.empty()) last_words_ = "NVML cannot be used: " + news.failure;
  std::list<question> answered;
  if (!news.answers.empty()) {
    trouble_.clear();
    last_words_.clear();
    pause_ = first_pause;
    timer_.reset();
    answered = std::exchange(asked_, {});
    ask();
  }
  hear_(news);
  if (news.ended) give_up(last_words_.empty() ? "the GPUs' monitor has ended" : last_words_);
  answer(std::move(answered));
}

/// One that is stuck in the driver does not die. No other starts until it has, or they would pile
/// up.
void monitor_keeper::stall() {
  last_words_ = "the GPU driver does not answer";
  set_trouble(last_words_);
  timer_ = loop_.after(stall_limit_, [this] {
    stall_limit_ = std::min(2 * stall_limit_, longest_stall_limit);
    if (monitor_) monitor_->kill();
  });
  std::list<question> impatient;
  for (std::list<question>* questions : {&asked_, &waiting_}) {
    for (question& next : *questions) {
      if (!next.with_cuda) impatient.push_back({.then = std::exchange(next.then, {})});
    }
  }
  answer(std::move(impatient));
}

void monitor_keeper::give_up(const std::string& why) {
  listening_.reset();
  monitor_.reset();
  set_trouble(why);
  last_words_.clear();
  timer_ = loop_.after(pause_, [this] { start(); });
  pause_ = std::min(2 * pause_, longest_pause);
  waiting_.splice(waiting_.begin(), asked_);
  answer(std::exchange(waiting_, {}));
}

void monitor_keeper::set_trouble(const std::string& why) {
  if (std::exchange(trouble_, why) != why) hear_({});
}

}  // namespace allot::runtime
