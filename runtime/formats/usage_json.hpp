#pragma once

#include <allot/runtime/detail/any_scheduler.hpp>

#include "text/json.hpp"

namespace allot::runtime {

[[nodiscard]] inline json usage_json(const account_usage& line) {
  return {{"account", line.account},
          {"share", json_number(line.share)},
          {"used_gpu_hours", json_number(line.used_gpu_hours)},
          {"promised_gpu_hours", json_number(line.promised_gpu_hours)},
          {"cap_gpu_hours", json_number(line.cap_gpu_hours)},
          {"rank", json_number(line.rank)},
          {"running_gpus", line.running_gpus},
          {"waiting_gpus", line.waiting_gpus},
          {"waiting_jobs", line.waiting_jobs}};
}

}  // namespace allot::runtime
