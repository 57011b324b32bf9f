#include "formats/bookings_toml.hpp"

#include <fmt/core.h>

#include <allot/runtime/detail/any_scheduler.hpp>
#include <set>

#include "formats/local_time.hpp"
#include "formats/values.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// Reads the keys other than `at`.
booking booking_from(instant at, toml_section& section) {
  booking made{.at = at};
  std::vector<int> nodes;
  section.read("length", made.length);
  section.read("nodes", nodes);
  const bool names_account = section.read("account", made.account);
  section.finish({"at", "length", "nodes"});
  if (names_account && made.account.empty()) {
    throw section.error("account", "account is empty; name one, or leave it out for maintenance");
  }
  for (const int node : std::set<int>{nodes.begin(), nodes.end()}) {
    if (node < 0) {
      throw section.error("nodes",
                          fmt::format("there is no node {}; nodes are numbered from 0", node));
    }
    made.nodes.push_back(static_cast<node_id>(node));
  }
  return made;
}

instant read_start_date(toml_section& section) {
  constexpr std::string_view example = "at = 2027-03-14T09:00:00";
  const std::optional<std::string> text = section.date_text("at");
  if (!text) {
    throw section.error(
        "at", fmt::format("a daemon's booking needs a date and time, as in {}; only a scenario "
                          "counts from its start, so keep their bookings in separate files",
                          example));
  }
  try {
    const timestamp written = parse_date(*text);
    return written.has_zone ? written.time : from_local_time(written.time);
  } catch (const ambiguous_value& wrong) {
    throw section.error("at", fmt::format("at: {}; write it as in {}", wrong.what(), example));
  } catch (const value_error& wrong) {
    throw section.error("at", fmt::format("at: {}", wrong.what()));
  }
}

}  // namespace

std::vector<booking> read_replay_bookings(std::span<toml_section> sections, const config& setup) {
  std::vector<booking> all;
  for (toml_section& section : sections) {
    if (section.date_text("at")) {
      throw section.error("at",
                          "a scenario's booking counts from the start of the replay, as in at = "
                          "\"10h\"; only a daemon's config takes a date, so keep their bookings in "
                          "separate files");
    }
    instant at{};
    section.read("at", at);
    all.push_back(booking_from(at, section));
    all.back().id = all.size();
  }
  if (all.empty()) return all;
  for (const std::string_view policy : policy_names()) {
    const std::unique_ptr<any_scheduler> scheduler = open_scheduler(policy, setup);
    for (std::size_t at = 0; at < all.size(); ++at) {
      const status answer = scheduler->book({}, all[at]);
      if (!answer) throw input_error{sections[at].file(), sections[at].line(), answer.message};
    }
  }
  return all;
}

std::vector<listed_booking> read_dated_bookings(std::span<toml_section> sections) {
  std::vector<listed_booking> all;
  for (toml_section& section : sections) {
    const bool has_start = section.find("at") != nullptr;
    all.push_back(
        {booking_from(has_start ? read_start_date(section) : instant{}, section), section.line()});
  }
  return all;
}

}  // namespace allot::runtime
