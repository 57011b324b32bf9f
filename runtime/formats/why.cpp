#include "formats/why.hpp"

#include <fmt/core.h>

#include <allot/detail/text.hpp>

#include "text/json.hpp"
#include "text/table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

using table_rows = std::vector<std::vector<std::string>>;

std::string time_text(instant time, const why_report& report) {
  return report.clock ? report.clock(time) : to_string(time);
}

std::string when(instant time, const why_report& report) {
  if (time == never) return "its end";
  if (time <= report.at) return "now";
  duration wait = time - report.at;
  if (report.clock) wait = std::chrono::ceil<std::chrono::seconds>(wait);
  return fmt::format("{} (in {})", time_text(time, report), to_string(wait));
}

std::string booking_row(const booking_in_the_way& booked, const why_report& report) {
  return fmt::format("for {}, {}until {}",
                     booked.account.empty() ? "maintenance" : in_quotes(booked.account),
                     booked.from > report.at ? "from " + when(booked.from, report) + " " : "",
                     when(booked.until, report));
}

std::string expected_start_text(const why_report& report) {
  const explanation& details = report.details;
  if (details.expected_start) return when(*details.expected_start, report);
  if (details.why == cause::held) return "none while it is held";
  if (details.fits_nowhere) return "none, since it fits nowhere";
  if (!report.not_before) return "not within a year";
  return "not before " + when(*report.not_before, report) + "; --full looks further";
}

table_rows fact_rows(const why_report& report) {
  const explanation& details = report.details;
  table_rows rows;
  if (details.why != cause::none) rows.push_back({"Cause", std::string{to_string(details.why)}});
  if (report.booked) rows.push_back({"Booked", booking_row(*report.booked, report)});
  if (report.amended) {
    rows.push_back(
        {"Amended to", fmt::format("{}, in the account {}", detail::counted(details.gpus, "GPU"),
                                   in_quotes(report.account))});
  }
  if (report.state == "waiting") {
    rows.push_back({"GPUs", fmt::format("needs {}; {} free; {} short", details.gpus,
                                        details.free_gpus, details.shortfall)});
    rows.push_back({"Expected start", expected_start_text(report)});
    rows.push_back({"Latest start", details.latest_start ? when(*details.latest_start, report)
                                                         : "none is guaranteed"});
  } else if (details.expected_start) {
    rows.push_back({"Expected start", when(*details.expected_start, report)});
  }
  if (details.protected_until)
    rows.push_back({"Protected until", when(*details.protected_until, report)});
  if (details.interrupted && details.interrupted->for_job) {
    rows.push_back({"Last yielded to", report.name_of(*details.interrupted->for_job)});
  }
  return rows;
}

table_rows standings(const explanation& details) {
  table_rows rows{{"Account", "Share", "Used", "Promised", "Rank"}};
  for (const standing& level : details.standings) {
    rows.push_back({level.account, as_percent(level.share),
                    as_amount(level.used_gpu_hours) + " GPU-h",
                    as_amount(level.promised_gpu_hours) + " GPU-h",
                    fmt::format("{} of {}", level.rank, level.siblings)});
  }
  return rows;
}

table_rows obstacles(const why_report& report) {
  table_rows rows{{"In the way", "Account", "GPUs", ""}};
  for (const obstacle& next : report.details.in_the_way) {
    const std::string time = when(next.until, report);
    const std::string holds =
        next.until <= report.at ? "runs unprotected" : "holds them until " + time;
    rows.push_back({report.name_of(next.job), next.account, std::to_string(next.gpus),
                    next.claim ? "has claimed them from " + time : holds});
  }
  return rows;
}

}  // namespace

std::optional<booking_in_the_way> booking_in_the_way_of(const explanation& details,
                                                        const facts& view) {
  for (const booking_record& next : view.bookings()) {
    if (next.id != details.booking) continue;
    return {{next.account ? view.accounts().name(*next.account) : "", next.from, next.until}};
  }
  return std::nullopt;
}

std::string why_text(const why_report& report) {
  const explanation& details = report.details;
  std::string text = printable(fmt::format("{} at {}: {}", report.job, time_text(report.at, report),
                                           details.summary)) +
                     "\n";
  if (const table_rows rows = fact_rows(report); !rows.empty()) text += "\n" + aligned(rows, 2);
  if (!details.standings.empty()) text += "\n" + aligned(standings(details));
  if (!details.in_the_way.empty()) text += "\n" + aligned(obstacles(report), 4);
  return text;
}

std::string why_json(const why_report& report) {
  const explanation& details = report.details;
  json made{{"job", report.job},
            {"at_s", seconds_or_null(report.at)},
            {"state", report.state},
            {"cause", to_string(details.why)},
            {"summary", details.summary},
            {"account", report.account},
            {"gpus", details.gpus},
            {"free_gpus", details.free_gpus},
            {"shortfall", details.shortfall},
            {"jobs_ahead", details.jobs_ahead},
            {"expected_start_s", seconds_or_null(details.expected_start)},
            {"not_before_s", seconds_or_null(report.not_before)},
            {"latest_start_s", seconds_or_null(details.latest_start)},
            {"protected_until_s", seconds_or_null(details.protected_until)},
            {"fits_nowhere", details.fits_nowhere},
            {"booking", nullptr},
            {"refusal", nullptr},
            {"interruption", nullptr},
            {"standings", json::array()},
            {"in_the_way", json::array()}};
  if (const auto& booked = report.booked) {
    made["booking"] = {{"account", booked->account.empty() ? json{} : json(booked->account)},
                       {"from_s", seconds_or_null(booked->from)},
                       {"until_s", seconds_or_null(booked->until)}};
  }
  if (const auto& refused = details.refused) {
    made["refusal"] = {{"rule", refused->rule},
                       {"needed", json_number(refused->needed)},
                       {"limit", json_number(refused->limit)},
                       {"retry_at_s", seconds_or_null(refused->retry_at)}};
  }
  if (const auto& notice = details.interrupted) {
    made["interruption"] = {
        {"cause", to_string(notice->why)},
        {"at_s", seconds_or_null(notice->at)},
        {"for_job", notice->for_job ? text_or_null(report.name_of(*notice->for_job)) : json{}}};
  }
  for (const standing& level : details.standings) {
    made["standings"].push_back({{"account", level.account},
                                 {"share", json_number(level.share)},
                                 {"used_gpu_hours", json_number(level.used_gpu_hours)},
                                 {"promised_gpu_hours", json_number(level.promised_gpu_hours)},
                                 {"rank", level.rank},
                                 {"siblings", level.siblings}});
  }
  for (const obstacle& next : details.in_the_way) {
    made["in_the_way"].push_back({{"job", report.name_of(next.job)},
                                  {"account", next.account},
                                  {"gpus", next.gpus},
                                  {"claim", next.claim},
                                  {"until_s", seconds_or_null(next.until)}});
  }
  return json_text(made);
}

}  // namespace allot::runtime
