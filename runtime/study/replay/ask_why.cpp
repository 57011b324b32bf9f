#include <fmt/core.h>

#include <algorithm>
#include <allot/core/reason.hpp>

#include "formats/values.hpp"
#include "schedulers/simulation.hpp"
#include "study/replay/study.hpp"
#include "study/report/term_history.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

std::size_t position_of(const workload& load, const std::string& name) {
  std::vector<std::string_view> names;
  for (const task& job : load.jobs) {
    if (job.name == name) return names.size();
    names.emplace_back(job.name);
  }
  throw input_error{"--why: there is no job " + in_quotes(name) +
                    detail::did_you_mean(name, names)};
}

instant time_asked(const workload& load, std::size_t job, const std::optional<std::string>& at) {
  try {
    const instant time = at ? parse_duration(*at) : load.jobs[job].submit;
    if (time < load.until.value_or(never)) return time;
    throw value_error{fmt::format("the scenario stops at {}; ask about an earlier time",
                                  to_string(load.until.value_or(never)))};
  } catch (const value_error& wrong) {
    throw input_error{fmt::format("--at: {}", wrong.what())};
  }
}

/// The scheduler forgets a job when it ends, so the schedule has to answer.
void explain_absence(const sim::schedule& done, std::size_t job, instant submit,
                     why_report& report) {
  explanation& details = report.details;
  report.state = "not_submitted";
  details.summary = "It is not submitted until " + to_string(submit) + ".";
  for (const sim::rejection& refused : done.rejections) {
    if (refused.job != job) continue;
    report.state = "rejected";
    details.summary = "It was rejected: " + refused.reason.message + ".";
  }
  for (const sim::row& run : done.runs) {
    if (run.owner != job) continue;
    report.state = to_string(run.outcome);
    details.why = run.outcome == sim::ending::lost ? cause::failure : run.why;
    if (run.outcome == sim::ending::completed) {
      details.summary = "It completed at " + to_string(run.end) + ".";
      continue;
    }
    details.interrupted = interruption{details.why, std::min(run.notice, run.end), {}};
    details.summary = fmt::format("It ended at {}, and is not resumable: {}.", to_string(run.end),
                                  detail::notice_text(details.why));
  }
}

}  // namespace

why_report ask_why(const scenario& given, std::string_view policy, const std::string& job,
                   const std::optional<std::string>& at) {
  const workload& load = given.load;
  const std::size_t asked = position_of(load, job);
  why_report report{.job = job, .at = time_asked(load, asked, at)};
  report.name_of = [&load](job_id id) {
    return id >= first_service_id ? load.services[id - first_service_id].service
                                  : load.jobs[id].name;
  };
  moment then = replay_to(report.at, asked, policy, given.setup, load);
  const term_history history{load, then.so_far};
  const shown_terms terms = history.at(asked, report.at);
  report.account = terms.account;
  report.amended = terms != history.submitted(asked);
  if (then.why) {
    report.details = *std::move(then.why);
    report.state = to_string(report.details.state);
  } else {
    report.details.gpus = terms.gpus;
    explain_absence(then.so_far, asked, load.jobs[asked].submit, report);
  }
  for (const booking& next : load.bookings) {
    if (next.id == report.details.booking)
      report.booked = {next.account, next.at, next.at + next.length};
  }
  return report;
}

}  // namespace allot::runtime
