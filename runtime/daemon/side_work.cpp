#include "daemon/side_work.hpp"

#include <fmt/core.h>

#include "os/process.hpp"

namespace allot::runtime {
namespace {

message outcome_of(const side_work::task& work) try {
  return work();
} catch (const std::exception& failure) {
  return failure_message(failure);
}

}  // namespace

void side_work::start(uid_t user, preparation prepare, std::function<void(message)> done) {
  errands_[++last_ticket_] = {user, std::move(prepare), std::move(done)};
  begin_next();
}

void side_work::answer(const std::shared_ptr<client>& peer, preparation prepare) {
  if (!peer->connected()) return;
  start(peer->who().uid, std::move(prepare),
        [peer](message result) { peer->send(std::move(result)); });
  peer->when_gone([this, which = last_ticket_] {
    errands_.erase(which);
    begin_next();
  });
}

void side_work::begin_next() {
  std::map<uid_t, std::size_t> busy;
  std::size_t all = 0;
  for (const auto& [which, next] : errands_) {
    if (!next.begun) continue;
    ++busy[next.user];
    ++all;
  }
  for (auto& entry : errands_) {
    errand& next = entry.second;
    if (all == most_in_all) return;
    if (next.begun || busy[next.user] == most_per_user) continue;
    next.begun = true;
    ++busy[next.user];
    ++all;
    loop_.post([this, which = entry.first] { advance(which); });
  }
}

void side_work::advance(ticket which) {
  const auto found = errands_.find(which);
  if (found == errands_.end()) return;
  task work;
  try {
    work = found->second.prepare();
  } catch (const std::exception& failure) {
    return finish(which, failure_message(failure));
  }
  work ? hand_over(which, work) : loop_.post([this, which] { advance(which); });
}

void side_work::hand_over(ticket which, const task& work) try {
  const auto take = [this, which](command_result result) {
    if (result.exit_code == 0) return finish(which, message{std::move(result.out)});
    finish(which,
           failure_message(std::runtime_error{fmt::format(
               "the daemon's process for this answer ended with code {}", result.exit_code)}));
  };
  errands_.at(which).child = run_in_fork(
      loop_, "allot-answer", [&work] { return outcome_of(work).take_bytes(); }, take);
} catch (const std::system_error& /*cannot_fork*/) {
  // A machine that is out of processes or files is just when people ask.
  finish(which, outcome_of(work));
}

void side_work::finish(ticket which, message result) {
  errands_.extract(which).mapped().done(std::move(result));
  begin_next();
}

}  // namespace allot::runtime
