#include <fmt/core.h>

#include <algorithm>
#include <allot/core/cluster.hpp>
#include <array>
#include <map>

#include "formats/workload_csv.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

namespace demand_column {
enum : std::size_t { time, service, gpus };
}  // namespace demand_column

const std::array<csv_column, 3> demand_columns{
    {{"time", true, true}, {"service", true}, {"gpus", true, true}}};

struct level_row {
  int gpus = 0;
  std::size_t line = 0;
};

}  // namespace

void read_demand(const std::filesystem::path& file, conventions given, std::span<service> services,
                 std::vector<std::string>& notes) {
  const csv_table table = read_csv(file, demand_columns, given, notes);
  const decimal_mark mark = table.style().decimal;
  std::vector<std::string_view> names;
  for (const service& next : services) names.emplace_back(next.name);
  const auto position = [&](std::string_view name) {
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
    throw value_error{in_quotes(name) + " is not under [[services]] in the scenario" +
                      detail::did_you_mean(name, names)};
  };
  const auto time = [mark](std::string_view text) {
    if (!looks_like_date(text)) return parse_duration(text, mark);
    throw value_error{in_quotes(text) + " is a date; write the time from the start, such as 36h"};
  };
  const auto level = [mark](std::string_view text) {
    const int gpus = parse_count(text, mark);
    if (gpus > max_cluster_gpus) throw value_error{in_quotes(text) + " is over a million GPUs"};
    return gpus;
  };

  std::vector<std::map<instant, level_row>> levels(services.size());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const instant at = table.read(row, demand_column::time, time).value_or(instant{});
    const std::size_t which = table.read(row, demand_column::service, position).value_or(0);
    const int gpus = table.read(row, demand_column::gpus, level).value_or(0);
    if (const duration repeat = services[which].curve.repeat; repeat > duration{} && at >= repeat) {
      throw table.error(row,
                        fmt::format("time: {} is not before the service's repeat of {}; remove "
                                    "the row, or lengthen the repeat",
                                    to_string(at), to_string(repeat)));
    }
    const level_row& first =
        levels[which].emplace(at, level_row{gpus, table.line(row)}).first->second;
    if (first.gpus != gpus) {
      throw table.error(row,
                        fmt::format("line {} gives this service another level at the same time; "
                                    "remove one",
                                    first.line));
    }
  }
  for (std::size_t which = 0; which < services.size(); ++which) {
    for (const auto& [at, row] : levels[which])
      services[which].curve.points.push_back({at, row.gpus});
  }
}

}  // namespace allot::runtime
