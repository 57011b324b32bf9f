#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "study/import/rates.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

using json_value = nlohmann::json;
using label_set = std::map<std::string, std::string>;

constexpr std::size_t largest_json = std::size_t{256} << 20U;
constexpr int deepest_json = 16;
constexpr std::size_t most_series = 10'000;

json_value parse_answer(std::string_view text) {
  if (text.size() > largest_json) throw value_error{"it is over 256 MiB; query with a longer step"};
  const auto watch_depth = [](int depth, json_value::parse_event_t /*event*/, json_value& /*at*/) {
    if (depth > deepest_json) throw value_error{"it is nested over 16 levels deep"};
    return true;
  };
  return json_value::parse(text, watch_depth);
}

/// The list of series, from the whole answer or from the parts of it that `jq` and `promtool` give.
const json_value& series_list(const json_value& answer) {
  if (answer.contains("error")) {
    throw value_error{"the query failed: " + in_quotes(answer["error"].get<std::string>())};
  }
  const json_value& data = answer.contains("data") ? answer["data"] : answer;
  const json_value& list = data.contains("result") ? data["result"] : data;
  if (!list.is_array()) throw value_error{"it is not the answer to a Prometheus range query"};
  if (list.empty()) throw value_error{"the query matched no series"};
  if (list.size() > most_series) throw value_error{"it has over 10,000 series; sum() them"};
  const auto is_range = [](const json_value& series) { return series.contains("values"); };
  if (!std::ranges::all_of(list, is_range)) {
    throw value_error{"it has no values over time; ask /api/v1/query_range"};
  }
  return list;
}

/// The labels that tell the series apart, or one that names a single series.
std::vector<std::string> naming_labels(const std::vector<label_set>& all) {
  std::map<std::string, std::set<std::string>> values;
  for (const label_set& labels : all) {
    for (const auto& [key, value] : labels) values[key].insert(value);
  }
  std::vector<std::string> keys;
  for (const auto& [key, seen] : values) {
    if (seen.size() > 1) keys.push_back(key);
  }
  for (const char* key : {"service", "model_name", "model", "deployment", "app", "job"}) {
    if (keys.empty() && values.contains(key)) keys.emplace_back(key);
  }
  return keys;
}

std::string series_name(const label_set& labels, const std::vector<std::string>& keys) {
  std::string name;
  for (const auto& [key, value] : labels) {
    if (key == "__name__" && (value.ends_with("_total") || value.ends_with("_count"))) {
      throw value_error{fmt::format("{} is a counter; query its rate, as in sum(rate({}[5m]))",
                                    in_quotes(value), value.substr(0, 80))};
    }
    if (!std::ranges::binary_search(keys, key)) continue;
    name.append(name.empty() ? "" : "-").append(value);
  }
  return name.empty() ? std::string{unnamed_service} : name;
}

rate_sample read_sample(const json_value& pair, const std::string& name) {
  const double seconds = pair.at(0).get<double>();
  try {
    const json_value& value = pair.at(1);
    const double rate =
        value.is_string() ? parse_number(value.get<std::string>()) : value.get<double>();
    if (rate < 0) throw value_error{fmt::format("{} is negative", rate)};
    return {from_seconds(seconds), rate};
  } catch (const value_error& wrong) {
    throw value_error{fmt::format("{} at {}: {}", in_quotes(name), seconds, wrong.what())};
  }
}

}  // namespace

request_rates read_prometheus(std::string_view text, const std::string& file) {
  request_rates rates{.file = file, .sampled_together = true};
  try {
    const json_value answer = parse_answer(text);
    const json_value& list = series_list(answer);
    std::vector<label_set> labels;
    for (const json_value& series : list) labels.push_back(series.value("metric", label_set{}));
    const std::vector<std::string> keys = naming_labels(labels);
    for (std::size_t at = 0; at < list.size(); ++at) {
      rate_series& series = rates.series.emplace_back(rate_series{series_name(labels[at], keys)});
      for (const json_value& pair : list[at]["values"]) {
        series.samples.push_back(read_sample(pair, series.name));
      }
    }
  } catch (const value_error& wrong) {
    throw input_error{file, 0, wrong.what()};
  } catch (const json_value::exception& wrong) {
    const std::string_view cause = wrong.what();
    throw input_error{file, 0,
                      fmt::format("it is not the JSON of a Prometheus range query: {}",
                                  cause.substr(cause.find("] ") + 2, 200))};
  }
  return rates;
}

}  // namespace allot::runtime
