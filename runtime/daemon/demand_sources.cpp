#include "daemon/demand_sources.hpp"

#include <fmt/core.h>

#include <cmath>

#include "formats/values.hpp"
#include "os/command.hpp"
#include "os/console.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// As far back as a forecast looks.
constexpr duration demand_memory = std::chrono::hours{8 * 24};
constexpr duration demand_command_limit = std::chrono::seconds{30};

/// A part of a GPU needs a whole one.
int printed_demand(const command_result& result) {
  if (result.timed_out) throw value_error{"it took over " + to_string(demand_command_limit)};
  if (result.exit_code != 0) {
    throw value_error{fmt::format("it exited with {}, and said {}", result.exit_code,
                                  in_quotes(result.err.substr(0, result.err.find('\n'))))};
  }
  const std::string_view text{result.out.data(), result.out.find_last_not_of("\r\n") + 1};
  const double gpus = parse_number(trimmed(text));
  if (gpus < 0 || gpus > max_cluster_gpus) throw value_error{in_quotes(text) + " is out of range"};
  return static_cast<int>(std::ceil(gpus));
}

}  // namespace

demand_sources::demand_sources(event_loop& loop, database& store, const serve_config& config,
                               host& served)
    : loop_{loop}, store_{store}, config_{config}, host_{served} {
  store_.migrate("demand", {"CREATE TABLE demand (service TEXT, at INTEGER, gpus INTEGER);"
                            "CREATE INDEX demand_by_time ON demand (service, at)"});
  const instant now = wall_time();
  store_.run("SELECT service, at, gpus FROM demand ORDER BY rowid", {}, [&](const sql_row& row) {
    const auto gpus = row.number<int>("gpus");
    if (host_.scheduler().demand(std::min(instant{row.number("at")}, now), row.text("service"),
                                 gpus)) {
      sources_[row.text("service")].level = gpus;
    }
  });
}

void demand_sources::follow() {
  for (std::size_t which = 0; which < config_.options.services.size(); ++which) {
    const service_program& program = config_.options.services[which];
    source& from = sources_[program.name];
    from = {.level = from.level};
    // From the loop, when the host has adopted what it found.
    if (!program.demand_command.empty()) {
      from.next_poll = loop_.after({}, [this, which] { poll(which); });
    }
    if (!program.curve.empty()) {
      from.next_point = loop_.after({}, [this, which] { follow_curve(which); });
    }
  }
}

void demand_sources::set(const std::string& service, int gpus) {
  const instant now = wall_time();
  // The scheduler's refusal names the nearest service.
  if (!sources_.contains(service)) {
    throw input_error{host_.scheduler().demand(now, service, gpus).message};
  }
  if (sources_[service].level == gpus) return;
  store_.transaction([&] {
    store_.run("INSERT INTO demand VALUES (?, ?, ?)", {service, now, gpus});
    store_.run("DELETE FROM demand WHERE service = ? AND at < ?", {service, now - demand_memory});
  });
  if (host_.scheduler().demand(now, service, gpus)) sources_[service].level = gpus;
  host_.wake();
}

std::vector<int> demand_sources::levels() const {
  std::vector<int> all;
  for (const service_program& next : config_.options.services) {
    all.push_back(sources_.at(next.name).level);
  }
  return all;
}

std::vector<std::string> demand_sources::warnings() const {
  std::vector<std::string> all;
  for (const auto& [name, from] : sources_) {
    if (!from.trouble.empty()) all.push_back(from.trouble);
  }
  return all;
}

void demand_sources::poll(std::size_t which) {
  const service_program& program = config_.options.services[which];
  source& from = sources_[program.name];
  const auto again = [this, which, &from, every = program.demand_every] {
    from.next_poll = loop_.after(every, [this, which] { poll(which); });
  };
  try {
    from.command =
        run_in_background(loop_, config_.demand_command(which), demand_command_limit, 4096,
                          [this, again, name = program.name](const command_result& result) {
                            report(name, [&] { return printed_demand(result); });
                            again();
                          });
  } catch (const std::runtime_error& failure) {
    report(program.name, [&]() -> int { throw value_error{failure.what()}; });
    again();
  }
}

void demand_sources::follow_curve(std::size_t which) {
  const service& options = config_.setup.options.realtime.services[which];
  const instant now = wall_time();
  report(options.name, [&] { return options.curve.at(now); });
  sources_[options.name].next_point =
      loop_.at(options.curve.next_change(now), [this, which] { follow_curve(which); });
}

/// A source that fails leaves the level as it was.
void demand_sources::report(const std::string& service, const std::function<int()>& level) {
  std::string trouble;
  try {
    set(service, level());
  } catch (const std::runtime_error& failure) {
    trouble = fmt::format("the demand of {} stays at {}, since its source failed: {}",
                          in_quotes(service), sources_[service].level, failure.what());
    if (trouble != sources_[service].trouble) tell(trouble);
  }
  sources_[service].trouble = trouble;
}

}  // namespace allot::runtime
