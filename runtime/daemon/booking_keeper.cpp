#include "daemon/booking_keeper.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "daemon/booking_refusal.hpp"
#include "os/console.hpp"
#include "os/event_loop.hpp"
#include "text/input_error.hpp"

namespace allot::runtime {
namespace {

instant end_of(const booking& of) { return of.at + of.length; }

/// Of a new booking that should have begun, the rest is asked for.
booking rest_of(booking wanted, instant now) {
  if (wanted.at >= now) return wanted;
  wanted.length = end_of(wanted) - now;
  wanted.at = now;
  return wanted;
}

bool lists(const std::vector<listed_booking>& all, booking_id id) {
  return std::ranges::any_of(all,
                             [id](const listed_booking& next) { return next.wanted.id == id; });
}

}  // namespace

booking_keeper::booking_keeper(database& store, host& served) : store_{store}, host_{served} {
  if (!host_.takes_bookings()) return;
  store_.migrate("bookings",
                 {"CREATE TABLE bookings (at INTEGER, length INTEGER, nodes TEXT, account TEXT)"});
  held_ = store_.select("SELECT * FROM bookings", {}, [this](const sql_row& row) {
    std::istringstream nodes{row.text("nodes")};
    return booking{.id = ++last_id_,
                   .at = instant{row.number("at")},
                   .length = duration{row.number("length")},
                   .nodes = {std::istream_iterator<node_id>{nodes}, {}},
                   .account = row.text("account")};
  });
}

void booking_keeper::start(const serve_config& config) {
  any_scheduler& scheduler = host_.scheduler();
  const instant now = wall_time();
  std::vector<listed_booking> wanted = wanted_by(config, now);
  std::stable_partition(wanted.begin(), wanted.end(),
                        [this](const auto& next) { return is_held(next); });
  std::vector<listed_booking> granted;
  for (const listed_booking& next : wanted) {
    booking asked = is_held(next) ? next.wanted : rest_of(next.wanted, now);
    asked.external = is_held(next);
    const status answer = scheduler.book(now, asked);
    if (answer) {
      granted.push_back(next);
      continue;
    }
    const std::string reason = refusal_reason(scheduler, now, asked, answer, wanted);
    if (answer.code != error_code::refused) throw input_error{config.file, next.line, reason};
    refused_.push_back({end_of(asked), fmt::format("{}:{}: nothing is booked: {}", config.file,
                                                   next.line, reason)});
    tell(refused_.back().warning);
  }
  try {
    store(granted);
  } catch (const storage_error& failure) {
    tell(std::string{failure.what()} + "; after a restart, new bookings will be judged again");
  }
  hold(granted);
}

void booking_keeper::reconfigure(const serve_config& next) {
  any_scheduler& scheduler = host_.scheduler();
  const instant now = wall_time();
  const std::vector<listed_booking> wanted = wanted_by(next, now);
  if (!wanted.empty() || !held_.empty()) apply(*scheduler.copy(), now, next, wanted);
  store(wanted);
  apply(scheduler, now, next, wanted);
  hold(wanted);
  refused_.clear();
}

std::vector<std::string> booking_keeper::warnings() const {
  std::vector<std::string> lines;
  for (const refused_booking& next : refused_) {
    if (next.until > wall_time()) lines.push_back(next.warning);
  }
  return lines;
}

std::vector<listed_booking> booking_keeper::wanted_by(const serve_config& config, instant now) {
  std::vector<listed_booking> wanted;
  for (listed_booking next : config.options.bookings) {
    if (end_of(next.wanted) <= now) continue;
    const auto same = std::ranges::find_if(held_, [&](const booking& held) {
      next.wanted.id = held.id;
      return held == next.wanted && !lists(wanted, held.id);
    });
    if (same == held_.end()) next.wanted.id = ++last_id_;
    wanted.push_back(std::move(next));
  }
  return wanted;
}

bool booking_keeper::is_held(const listed_booking& listed) const {
  return std::ranges::count(held_, listed.wanted.id, &booking::id) > 0;
}

void booking_keeper::apply(any_scheduler& scheduler, instant now, const serve_config& next,
                           const std::vector<listed_booking>& wanted) const {
  scheduler.reconfigure(now, next.setup);
  for (const booking& held : held_) {
    // This fails only for one that has ended.
    if (!lists(wanted, held.id)) static_cast<void>(scheduler.cancel_booking(now, held.id));
  }
  for (const listed_booking& listed : wanted) {
    if (is_held(listed)) continue;
    const booking asked = rest_of(listed.wanted, now);
    if (const status answer = scheduler.book(now, asked); !answer) {
      throw input_error{next.file, listed.line,
                        refusal_reason(scheduler, now, asked, answer, wanted)};
    }
  }
}

void booking_keeper::store(const std::vector<listed_booking>& granted) {
  const auto is_known = [this](const listed_booking& next) { return is_held(next); };
  if (granted.size() == held_.size() && std::ranges::all_of(granted, is_known)) return;
  store_.transaction([&] {
    store_.run("DELETE FROM bookings");
    for (const auto& [next, line] : granted) {
      store_.run("INSERT INTO bookings VALUES (?, ?, ?, ?)",
                 {next.at, next.length, fmt::to_string(fmt::join(next.nodes, " ")), next.account});
    }
  });
  store_.flush();
}

void booking_keeper::hold(const std::vector<listed_booking>& granted) {
  held_.clear();
  for (const listed_booking& next : granted) held_.push_back(next.wanted);
}

}  // namespace allot::runtime
