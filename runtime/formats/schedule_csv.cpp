#include "formats/schedule_csv.hpp"

#include <fmt/core.h>

#include <allot/core/gpu_list.hpp>

#include "formats/csv_table.hpp"

namespace allot::runtime {
namespace {

std::string seconds(instant time) {
  if (time == never) return "";
  const std::int64_t rest = time.count() % 1000;
  return rest == 0 ? std::to_string(time.count() / 1000)
                   : fmt::format("{}.{:03}", time.count() / 1000, rest);
}

}  // namespace

std::string schedule_csv(const cluster& machines, const workload& load, const sim::schedule& done) {
  std::string text = "job,start,funded,notice,end,gpus,outcome\n";
  const auto add = [&](const std::string& name, const sim::row& run) {
    text += fmt::format("{},{},{},{},{},{},{}\n", csv_field(name), seconds(run.start),
                        seconds(run.funded), seconds(run.notice), seconds(run.end),
                        gpu_list(machines, done.gpus(run)), to_string(run.outcome));
  };
  for (const sim::row& run : done.runs) add(load.jobs[run.owner].name, run);
  for (const sim::row& stretch : done.service_rows)
    add(load.services[stretch.owner].service, stretch);
  for (const sim::rejection& refused : done.rejections) {
    text += csv_field(load.jobs[refused.job].name) + ",,,,,,rejected\n";
  }
  return text;
}

}  // namespace allot::runtime
