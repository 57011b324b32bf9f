#include "study/import/service_demand.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/core/cluster.hpp>
#include <map>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr std::size_t most_services = 256;
/// Loads are counted in whole parts of a replica, so that their sums are exact.
constexpr std::int64_t replica_parts = 1'000'000'000;

/// By how much the load changes at each time from the first sample.
using load_changes = std::map<instant, std::int64_t>;

input_error too_much_demand(const std::string& file, const std::string& name) {
  return {file, 0, in_quotes(name) + " needs over a million GPUs; check --replica-rate"};
}

void add_changes(const request_rates& rates, const rate_series& series, replica_size replica,
                 load_changes& changes) {
  std::int64_t before = 0;
  for (const rate_sample& sample : series.samples) {
    const double replicas = sample.rate / replica.rate;
    std::int64_t& change = changes[sample.at - rates.from];
    if (replicas > max_cluster_gpus || std::abs(change) > replica_parts * max_cluster_gpus) {
      throw too_much_demand(rates.file, series.name);
    }
    const auto load = static_cast<std::int64_t>(replicas * replica_parts);
    change += load - std::exchange(before, load);
  }
}

void append_level(demand_curve& curve, instant at, int gpus) {
  if (curve.points.empty() || curve.points.back().gpus != gpus) curve.points.push_back({at, gpus});
}

/// The same curve, begun `skipped` into its period.
demand_curve rotated(const demand_curve& curve, duration skipped) {
  demand_curve turned{.repeat = curve.repeat};
  for (instant at = skipped; at < skipped + curve.repeat; at = curve.next_change(at)) {
    append_level(turned, at - skipped, curve.at(at));
  }
  return turned;
}

}  // namespace

double service_demand::mean_gpus() const {
  double gpu_hours = 0;
  for (const demand_point& point : curve.points) {
    gpu_hours += point.gpus * to_hours(curve.next_change(point.at) - point.at);
  }
  return gpu_hours / to_hours(curve.repeat);
}

double service_demand::idle_gpu_hours() const {
  return std::max(0.0, curve.peak() - mean_gpus()) * to_hours(curve.repeat);
}

double service_demand::idle_share() const {
  return curve.peak() == 0 ? 0 : idle_gpu_hours() / to_hours(curve.repeat) / curve.peak();
}

std::vector<service_demand> demand_for(const request_rates& rates, replica_size replica,
                                       const std::optional<std::string>& one_service,
                                       std::optional<instant> origin) {
  std::map<std::string, load_changes> by_name;
  for (const rate_series& series : rates.series) {
    add_changes(rates, series, replica, by_name[one_service.value_or(series.name)]);
  }
  if (by_name.size() > most_services) {
    throw input_error{rates.file, 0, "there are over 256 series; --service NAME adds them up"};
  }
  const duration period = rates.until - rates.from;
  const bool on_calendar = origin && rates.calendar_start();
  const duration skipped =
      on_calendar ? ((*origin - rates.from) % period + period) % period : duration::zero();
  std::vector<service_demand> services;
  for (auto& [name, changes] : by_name) {
    demand_curve curve{.repeat = period};
    changes.try_emplace(instant{});
    std::int64_t load = 0;
    for (const auto& [at, change] : changes) {
      load += change;
      const std::int64_t gpus = (load + replica_parts - 1) / replica_parts * replica.gpus;
      if (gpus > max_cluster_gpus) throw too_much_demand(rates.file, name);
      append_level(curve, at, static_cast<int>(gpus));
    }
    services.push_back({name, rotated(curve, skipped)});
  }
  return services;
}

std::string demand_text(std::span<const service_demand> services) {
  std::string text = "time,service,gpus\n";
  for (const service_demand& service : services) {
    const std::string name = csv_field(service.name);
    for (const demand_point& point : service.curve.points) {
      text += fmt::format("{},{},{}\n", csv_seconds(point.at), name, point.gpus);
    }
  }
  return text;
}

}  // namespace allot::runtime
