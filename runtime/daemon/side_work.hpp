#pragma once

#include <deque>
#include <map>

#include "daemon/server.hpp"

namespace allot::runtime {

/// Makes the answers whose cost grows with the queue, without holding up the loop. Each is made in
/// a fork of the daemon, and so sees the host and its scheduler as they stood at one moment.
class side_work {
 public:
  /// It runs in the fork, so it can change nothing, and cannot use the database.
  using task = std::function<message()>;
  /// It runs on the loop, just before the fork. One that has much to read from the database reads a
  /// little and returns no task, and is called again on the loop's next turn.
  using preparation = std::function<task()>;

  /// More wait for their turns, in order. Users cannot crowd out each other.
  static constexpr std::size_t most_per_user = 4;
  static constexpr std::size_t most_in_all = 32;

  explicit side_work(event_loop& loop) : loop_{loop} {}
  side_work(const side_work&) = delete;
  side_work& operator=(const side_work&) = delete;

  /// `done` gets the task's message, or the `failure_message` of whatever was thrown.
  void start(uid_t user, preparation prepare, std::function<void(message)> done);

  /// Sends that message to a client. The work is dropped if the client goes.
  void answer(const std::shared_ptr<client>& peer, preparation prepare);

  /// For what a preparation has read. Freeing it at one go would hold up the loop too.
  template <class Row>
  [[nodiscard]] std::shared_ptr<std::deque<Row>> keep(std::deque<Row> rows = {}) {
    const auto owner = std::make_shared<std::deque<Row>>(std::move(rows));
    return {owner.get(), [&loop = loop_, owner](const void* /*rows*/) { wear_down(loop, owner); }};
  }

 private:
  template <class Row>
  static void wear_down(event_loop& loop, const std::shared_ptr<std::deque<Row>>& rows) {
    for (int count = 0; count < 1000 && !rows->empty(); ++count) rows->pop_back();
    if (!rows->empty()) loop.post([&loop, rows] { wear_down(loop, rows); });
  }

  using ticket = std::uint64_t;

  struct errand {
    uid_t user = 0;
    preparation prepare{};
    std::function<void(message)> done{};
    bool begun = false;
    subscription child{};
  };

  void begin_next();
  void advance(ticket which);
  void hand_over(ticket which, const task& work);
  void finish(ticket which, message result);

  event_loop& loop_;
  std::map<ticket, errand> errands_;
  ticket last_ticket_ = 0;
};

}  // namespace allot::runtime
