#pragma once

#include <array>

#include "study/import/column_map.hpp"

namespace allot::runtime {

/// What a job trace may say of each job, as positions in `trace_roles`.
namespace trace_role {
enum : std::size_t {
  id,
  submit,
  eligible,
  wait,
  start,
  end,
  duration,
  gpus,
  nodes,
  account,
  user,
  partition,
  state,
  time_limit,
  min_runtime,
  estimate,
  resumable,
  priority,
  model,
  kind,
  admin_comment,
  cpus,
  memory,
};
}  // namespace trace_role

inline constexpr std::array<column_role, 23> trace_roles = [] {
  using holds = column_role::holds;
  return std::array<column_role, 23>{{
      {"id", holds::text, "jobid jobidraw id"},
      {"submit", holds::time,
       "submit submittime submitted submittedtime submittedat submissiontime arrival arrivaltime",
       "submi arriv creat queued qtime timestamp time$ date"},
      {"eligible", holds::time, "eligible eligibletime"},
      {"wait", holds::time, "wait waittime"},
      {"start", holds::time, "observedstart start starttime started startedat",
       "start began begin launch scheduled"},
      {"end", holds::time, "end endtime ended endedat finishtime finished finishedat",
       "finish complet stop delet end"},
      {"duration", holds::time, "duration elapsedraw elapsed elapsedtime runtime",
       "duration dur$ runtime elapsed wall length took seconds$ minutes$ hours$"},
      {"gpus", holds::count,
       "gpus alloctres allocgres reqtres numgpus numgpu ngpus gpunum gpucount reqgres",
       "gpu tres gres accel device card"},
      {"nodes", holds::number, "nodes allocnodes nnodes numnodes nodenum"},
      {"account", holds::text, "account",
       "account team project group tenant namespace org vc$ lab$ department cluster"},
      {"user", holds::text, "user username"},
      {"partition", holds::text, "partition", "partition queue pool cluster"},
      {"state", holds::text, "observedoutcome state status jobstate"},
      {"time_limit", holds::time, "timelimitraw timelimit"},
      {"min_runtime", holds::time, "minruntime"},
      {"estimate", holds::time, "estimate"},
      {"resumable", holds::text, "resumable"},
      {"priority", holds::number, "priority"},
      {"model", holds::text, "model"},
      {"kind", holds::text, "kind"},
      {"admin_comment", holds::text, "admincomment", "", true},
      {"cpus", holds::count,
       "cpus alloccpus ncpus numcpus numcpu cpunum cpucount cores cpurequest cpumilli reqcpus", "",
       true},
      {"memory_gib", holds::size, "memory mem memoryrequest reqmem", "", true},
  }};
}();

}  // namespace allot::runtime
