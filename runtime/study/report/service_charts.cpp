#include "study/report/service_charts.hpp"

#include <algorithm>

namespace allot::runtime {

service_charts::service_charts(std::size_t services, const sim::schedule& done)
    : end_{done.end}, services_(services) {
  for (const sim::row& held : done.service_rows) {
    gathered& own = services_[held.owner];
    (held.outcome == sim::ending::serving ? own.serving : own.warming)
        .add(held.start, held.end, done.gpus(held).count());
  }
}

void service_charts::add_demand(std::size_t service, instant from, instant until, int gpus) {
  services_[service].asked.add(from, until, gpus);
}

void service_charts::add_lack(std::size_t service, instant from, instant until, int gpus) {
  std::vector<shortfall>& found = services_[service].shortfalls;
  if (found.empty() || found.back().end < from) found.push_back({.start = from});
  shortfall& open = found.back();
  open.end = until;
  open.most_gpus = std::max(open.most_gpus, gpus);
  open.gpu_hours += gpus * to_hours(until - from);
}

std::vector<service_chart> service_charts::finish(std::size_t boxes) {
  std::vector<service_chart> made;
  for (gathered& own : services_) {
    const std::size_t room = std::max<std::size_t>(boxes / (8 * services_.size()), 500);
    service_chart chart{.asked = curve_of(own.asked, end_, room),
                        .serving = curve_of(own.serving, end_, room),
                        .warming = curve_of(own.warming, end_, room),
                        .asked_gpu_hours = own.asked.integral(),
                        .held_gpu_hours = own.serving.integral() + own.warming.integral(),
                        .shortfalls = own.shortfalls.size(),
                        .marked = std::move(own.shortfalls)};
    for (const shortfall& next : chart.marked) chart.unmet_gpu_hours += next.gpu_hours;
    if (chart.marked.size() > room) {
      std::ranges::stable_sort(chart.marked, std::greater{}, &shortfall::gpu_hours);
      chart.marked.resize(room);
      std::ranges::sort(chart.marked, {}, &shortfall::start);
    }
    made.push_back(std::move(chart));
  }
  return made;
}

}  // namespace allot::runtime
