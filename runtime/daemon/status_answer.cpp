#include <fmt/core.h>

#include <allot/core/gpu_list.hpp>

#include "daemon/answers.hpp"
#include "daemon/queue_line.hpp"
#include "daemon/words.hpp"
#include "os/event_loop.hpp"
#include "text/json.hpp"
#include "text/table.hpp"

namespace allot::runtime {
namespace {

/// The one machine of a host that lists its GPUs.
struct machine_status {
  explicit machine_status(host& served)
      : gpus{served.gpus()},
        lines{queue_lines(served, served.jobs(false), foresight::none)},
        whole{served.scheduler().view().cluster()[0]},
        free_cpus{whole.cpus.value_or(0)},
        free_memory_gib{whole.memory_gib.value_or(0)} {
    for (std::size_t index = 0; index < gpus.size(); ++index) {
      if (gpus[index].state == "free") free_gpus.push_back(index);
    }
    for (const queue_line& line : lines) {
      if (line.is_replica()) continue;
      jobs.push_back(&line);
      if (line.job.where.empty()) continue;
      free_cpus = std::max(free_cpus - line.job.cpus, 0.0);
      free_memory_gib = std::max(free_memory_gib - line.job.memory_gib, 0.0);
    }
  }

  [[nodiscard]] const queue_line* holder_of(const gpu_entry& gpu) const {
    const auto found = std::ranges::find_if(lines, [&](const queue_line& line) {
      return gpu.run && line.job.id == gpu.run->job &&
             (!line.is_replica() || line.job.attempt == gpu.run->attempt);
    });
    return found != lines.end() ? &*found : nullptr;
  }

  std::vector<gpu_entry> gpus;
  std::vector<queue_line> lines;
  node whole;
  double free_cpus;
  double free_memory_gib;
  std::vector<std::size_t> free_gpus;
  std::vector<const queue_line*> jobs;
};

std::string gpu_note(const gpu_entry& gpu, const queue_line* holder, instant now) {
  std::string note = gpu.reason;
  const auto add = [&note](const std::string& more) { note += (note.empty() ? "" : "; ") + more; };
  if (holder == nullptr) return note;
  if (holder->idle) add("idle");
  if (holder->job.state != "running") add(holder->job.state);
  if (const instant until = holder->protected_until.value_or(never); until != never) {
    add("protected for " + rough_length(until - now));
  }
  return note;
}

std::string status_text(const machine_status& machine) {
  const instant now = wall_time();
  std::vector<std::vector<std::string>> rows{
      {"GPU", "State", "Use", "Memory", "Job", "Name", "User", "Time", "Note"}};
  for (const gpu_entry& gpu : machine.gpus) {
    const queue_line* holder = machine.holder_of(gpu);
    const queue_line line =
        holder != nullptr ? *holder : queue_line{{.name = "-", .user = "-"}, "-"};
    rows.push_back({std::to_string(rows.size() - 1), gpu.state,
                    gpu.utilization ? fmt::format("{}%", *gpu.utilization) : "-",
                    gpu.used_mib ? memory_text(static_cast<double>(*gpu.used_mib) / 1024) : "-",
                    line.label, line.job.name, line.job.user,
                    line.job.started ? rough_length(now - *line.job.started) : "-",
                    gpu_note(gpu, holder, now)});
  }
  const std::string free_list = detail::fold_numbers(machine.free_gpus, ',');
  return fmt::format("{}\nFree: {} of {}{}, {:g} of {:g} CPUs, {} of {}\nQueue: {}\n",
                     aligned(rows, rows.front().size()), machine.free_gpus.size(),
                     so_many(machine.gpus.size(), "GPU"),
                     free_list.empty() ? "" : " (" + free_list + ")", machine.free_cpus,
                     machine.whole.cpus.value_or(0), memory_text(machine.free_memory_gib),
                     memory_text(machine.whole.memory_gib.value_or(0)),
                     machine.jobs.empty() ? "empty" : states_in_words(machine.jobs));
}

json status_json(const machine_status& machine, const std::vector<std::string>& warnings) {
  json made{{"gpus", json::array()},
            {"free_gpus", machine.free_gpus.size()},
            {"cpus", json_number(machine.whole.cpus)},
            {"free_cpus", json_number(machine.free_cpus)},
            {"memory_gib", json_number(machine.whole.memory_gib)},
            {"free_memory_gib", json_number(machine.free_memory_gib)},
            {"queue", json::object()},
            {"warnings", warnings}};
  for (const gpu_entry& gpu : machine.gpus) {
    const queue_line* holder = machine.holder_of(gpu);
    const bool serves = holder != nullptr && holder->is_replica();
    made["gpus"].push_back({{"index", made["gpus"].size()},
                            {"uuid", text_or_null(gpu.uuid)},
                            {"state", gpu.state},
                            {"job", holder != nullptr && !serves ? json(holder->job.id) : json{}},
                            {"service", serves ? json(holder->job.name) : json{}},
                            {"user", holder != nullptr ? json(holder->job.user) : json{}},
                            {"utilization_percent", json_number(gpu.utilization)},
                            {"used_mib", gpu.used_mib ? json(*gpu.used_mib) : json{}},
                            {"foreign_pids", gpu.foreign_pids},
                            {"reason", text_or_null(gpu.reason)}});
  }
  for (const queue_line* line : machine.jobs) {
    made["queue"][line->job.state] = made["queue"].value(line->job.state, 0) + 1;
  }
  return made;
}

}  // namespace

std::string status_answer(const daemon_view& daemon, bool as_json) {
  const machine_status machine{daemon.served};
  return as_json ? json_text(status_json(machine, daemon.warnings)) : status_text(machine);
}

}  // namespace allot::runtime
