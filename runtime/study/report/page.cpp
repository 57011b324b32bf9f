#include <allot/core/gpu_list.hpp>
#include <allot/core/reason.hpp>
#include <allot/detail/name_table.hpp>
#include <allot/parts/account_tree.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "study/page/empty_page.hpp"
#include "study/report/packed.hpp"
#include "study/report/ranking.hpp"
#include "study/report/results.hpp"
#include "study/report/summary.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

// The page's data. `web/data.js` gives its types.
namespace allot::runtime {
namespace {

enum class page_name : std::uint32_t {};
using page_names = detail::name_table<page_name>;

template <class Items, class Text = std::identity>
json printable_list(const Items& items, Text text_of = {}) {
  json made = json::array();
  for (const auto& item : items) made.push_back(printable(std::invoke(text_of, item)));
  return made;
}

/// Those that ask for the most work come first, and so get the page's colours.
page_names ranked_accounts(const workload& load) {
  std::map<std::string_view, double> work;
  for (const task& job : load.jobs) work[job.request.account] += gpu_hours_of(job);
  std::vector<std::pair<std::string_view, double>> ranked{work.begin(), work.end()};
  std::ranges::stable_sort(ranked, {}, [](const auto& account) { return -account.second; });
  page_names names;
  for (const auto& account : ranked) names.intern(account.first);
  return names;
}

json figure_rows(const comparison& done) {
  json rows = json::array();
  for (const auto& figure : cluster_figures) {
    if (!is_worth_showing(figure, done)) continue;
    json row{{"key", figure.key}, {"label", figure.label}, {"best", best_at(figure, done)}};
    for (const column_result& column : done.columns) {
      const std::optional<double> value = figure.of(column.figures, column);
      row["values"].push_back(json_number(value));
      row["texts"].push_back(figure.show(value));
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

/// Only the jobs that some GPU map shows.
json job_table(const workload& load, const comparison& done, page_names& accounts) {
  std::vector<bool> shown(load.jobs.size());
  for (const column_result& column : done.columns) {
    for (const std::size_t job : column.drawn.map.jobs) shown[job] = true;
  }
  json names = json::array();
  const std::vector<job_outcome>& outcomes = done.columns.back().outcomes;
  page_names users;
  std::string rows;
  std::int64_t last_job = 0;
  std::int64_t last_submit = 0;
  for (std::size_t at = 0; at < shown.size(); ++at) {
    if (!shown[at]) continue;
    const task& job = load.jobs[at];
    names.push_back(printable(job.name));
    pack_change(rows, last_job, static_cast<std::int64_t>(at));
    pack_change(rows, last_submit, job.submit.count() / 1000);
    pack(rows, job.request.gpus);
    pack(rows, static_cast<std::int64_t>(accounts.intern(job.request.account)));
    pack(rows, static_cast<std::int64_t>(users.intern(job.request.user)));
    pack(rows, at < outcomes.size() ? static_cast<std::int64_t>(outcomes[at]) : 0);
  }
  return {{"names", std::move(names)}, {"users", printable_list(users.names())}, {"rows", rows}};
}

/// Its step in seconds, then each piece's steps and the change in its level.
std::string packed_curve(const gpu_curve& curve) {
  std::string text;
  pack(text, curve.step.count() / 1000);
  std::int64_t last = 0;
  for (const auto& [steps, thousandths] : curve.pieces) {
    pack(text, steps);
    pack_change(text, last, thousandths);
  }
  return text;
}

json services_json(const charts& drawn) {
  json made = json::array();
  for (const service_chart& own : drawn.services) {
    json marked = json::array();
    for (const shortfall& next : own.marked) {
      marked.push_back(
          json::array({json_number(to_seconds(next.start)), json_number(to_seconds(next.end)),
                       next.most_gpus, json_number(next.gpu_hours)}));
    }
    made.push_back({{"curves", json::array({packed_curve(own.asked), packed_curve(own.serving),
                                            packed_curve(own.warming)})},
                    {"asked", json_number(own.asked_gpu_hours)},
                    {"held", json_number(own.held_gpu_hours)},
                    {"unmet", json_number(own.unmet_gpu_hours)},
                    {"shortfalls", own.shortfalls},
                    {"marked", std::move(marked)}});
  }
  return made;
}

/// Each account's figures, with those of all below it.
std::map<std::string_view, sim::account_figures> summed_upwards(const sim::figures& figures) {
  std::map<std::string_view, sim::account_figures> sums;
  for (const sim::account_figures& own : figures.accounts) {
    for (std::string_view path = own.account; !path.empty();
         path = account_tree::parent_path(path)) {
      sim::account_figures& sum = sums[path];
      sum.funded_gpu_hours += own.funded_gpu_hours;
      sum.unfunded_gpu_hours += own.unfunded_gpu_hours;
      sum.service_gpu_hours += own.service_gpu_hours;
      sum.completed += own.completed;
      sum.killed += own.killed;
      sum.lost_gpu_hours += own.lost_gpu_hours;
    }
  }
  return sums;
}

json uses_json(const column_result& column, page_names& accounts) {
  const auto known = [&column](knowledge needed, double value) {
    return column.knows >= needed ? json_number(value) : json{};
  };
  auto sums = summed_upwards(column.figures);
  json made = json::array();
  for (const account_chart& own : column.drawn.accounts) {
    const sim::account_figures& sum = sums[own.account];
    made.push_back(
        json::array({static_cast<std::size_t>(accounts.intern(own.account)), json_number(own.share),
                     known(knowledge::capacity, own.owed_gpu_hours),
                     json_number(sum.funded_gpu_hours), json_number(sum.unfunded_gpu_hours),
                     json_number(sum.service_gpu_hours), json_number(own.wait_p90_s), sum.completed,
                     known(knowledge::all, sum.killed), known(knowledge::all, sum.lost_gpu_hours),
                     json::array({packed_curve(own.owed), packed_curve(own.funded),
                                  packed_curve(own.unfunded), packed_curve(own.services)})}));
  }
  return made;
}

/// For where there is little room: only the values of a sweep, and the policy if there are several.
std::string column_label(const column_result& column, const comparison& done) {
  const auto has_other_policy = [&](const column_result& other) {
    return !other.is_observed() && other.policy != column.policy;
  };
  if (column.settings.empty()) return printable(column.name());
  std::string label = std::ranges::any_of(done.columns, has_other_policy) ? column.policy : "";
  for (const setting& next : column.settings) label += (label.empty() ? "" : ", ") + next.value;
  return printable(label);
}

json amended_json(const gpu_map& map, page_names& accounts) {
  json made = json::array();
  for (const amended_run& run : map.amended) {
    made.push_back({{"owner", run.job},
                    {"start", run.start},
                    {"account", static_cast<std::size_t>(accounts.intern(run.account))},
                    {"gpus", run.gpus}});
  }
  return made;
}

json bookings_json(const gpu_map& map) {
  json made = json::array();
  for (const auto& [booked, ranges] : map.bookings) {
    json gpus = json::array();
    for (const gpu_range& range : ranges) gpus.push_back(json::array({range.first, range.count}));
    made.push_back({{"account", printable(booked.account)},
                    {"start", to_seconds(booked.at)},
                    {"end", to_seconds(booked.at + booked.length)},
                    {"nodes", detail::fold_numbers(booked.nodes, ',')},
                    {"ranges", std::move(gpus)}});
  }
  return made;
}

json column_data(const column_result& column, const comparison& done, page_names& accounts) {
  const charts& drawn = column.drawn;
  json waits = json::array();
  for (const size_class& size : drawn.waits) {
    waits.push_back({{"leastGpus", size.least_gpus},
                     {"jobs", size.jobs},
                     {"p50", size.wait_p50_s},
                     {"p90", size.wait_p90_s}});
  }
  return {{"name", printable(short_name(column))},
          {"label", column_label(column, done)},
          {"policy", printable(column.policy)},
          {"whatIf", column.all_checkpoint},
          {"ranked", is_ranked(column, fullest_replay(done))},
          {"observed", column.is_observed()},
          {"gpus", column.gpus},
          {"peak", column.observed_peak},
          {"end", to_seconds(column.end)},
          {"curves", json::array({packed_curve(drawn.jobs_asked), packed_curve(drawn.held),
                                  packed_curve(drawn.scattered)})},
          {"services", column.is_observed() ? json::array() : services_json(drawn)},
          {"waits", std::move(waits)},
          {"uses", uses_json(column, accounts)},
          {"secondsApart", drawn.map.seconds_apart},
          {"gpusApart", drawn.map.gpus_apart},
          {"rows", drawn.map.rows},
          {"amended", amended_json(drawn.map, accounts)},
          {"bookings", bookings_json(drawn.map)}};
}

json page_data(const page_heading& heading, const workload& load, const comparison& done) {
  page_names accounts = ranked_accounts(load);
  for (const column_result& column : done.columns) {
    for (const amended_run& run : column.drawn.map.amended) accounts.intern(run.account);
    for (const booked_band& band : column.drawn.map.bookings) {
      if (!band.booked.account.empty()) accounts.intern(band.booked.account);
    }
  }
  const summary told = summary_of(done);
  json made{{"title", printable(heading.title)},
            {"about", printable(heading.about)},
            {"headline", printable_list(told.headline)},
            {"featured", told.featured},
            {"differences", printable_list(told.others)},
            {"unranked", printable_list(told.unranked)},
            {"start", done.start ? json_number(to_seconds(done.start->time)) : json{}},
            {"zone", done.start && done.start->has_zone ? "UTC" : ""},
            {"outcomes", printable_list(outcome_names)},
            {"caveats", printable_list(caveats(done))},
            {"accountsOnCharts", accounts.names().size()},
            {"figures", figure_rows(done)},
            {"jobs", job_table(load, done, accounts)},
            {"swept", printable_list(done.columns[0].settings, &setting::key)},
            {"services", printable_list(load.services, &sim::traffic::service)}};
  detail::each_cause([&](cause why) { made["causes"].push_back(detail::notice_text(why)); });
  for (const column_result& column : done.columns) {
    made["columns"].push_back(column_data(column, done, accounts));
  }
  made["accounts"] = printable_list(accounts.names());
  return made;
}

}  // namespace

std::string report_page(const page_heading& heading, const workload& load, const comparison& done) {
  constexpr std::string_view opening = R"(<script id="data" type="application/json">)";
  const std::string data =
      page_data(heading, load, done).dump(-1, ' ', false, json::error_handler_t::replace);
  std::string page{empty_page()};
  // With no `<` in it, no name can end the element that holds the data.
  return page.insert(page.find(opening) + opening.size(),
                     boost::replace_all_copy(data, "<", "\\u003c"));
}

}  // namespace allot::runtime
