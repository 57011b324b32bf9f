#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "hosts/slurm/listings.hpp"
#include "hosts/slurm/notation.hpp"
#include "hosts/slurm/task.hpp"
#include "os/process.hpp"
#include "protocol/message.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

constexpr std::string_view common_columns =
    "JobID ArrayJobID ArrayTaskID Name UserName Account Partition Comment admin_comment State "
    "Reason PriorityLong Nice BatchFlag Requeue OverSubscribe HetJobID exit_code tres-alloc "
    "tres-per-job tres-per-node tres-per-socket tres-per-task cpus-per-tres mem-per-tres NumTasks "
    "MaxNodes MinCpus MinMemory Dependency Feature Prefer Reservation ReqNodes NodeList TimeLimit "
    "MinTime SubmitTime EligibleTime StartTime EndTime Deadline RestartCnt QOS AssocID Licenses "
    "NumNodes";

std::vector<std::string_view> job_columns(const dialect& speaks) {
  std::vector<std::string_view> columns = split(common_columns, " ");
  if (speaks.lists_exclusions()) columns.emplace_back("ExcNodes");
  if (speaks.lists_exclusive()) columns.emplace_back("Exclusive");
  return columns;
}

stage stage_of(std::string_view state) {
  const auto among = [state](std::initializer_list<std::string_view> states) {
    return std::ranges::find(states, state) != states.end();
  };
  if (among({"PENDING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD",
             "SPECIAL_EXIT"})) {
    return stage::pending;
  }
  if (among({"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL",
             "DEADLINE", "OUT_OF_MEMORY", "REVOKED"})) {
    return stage::ended;
  }
  // A state that is new to allot is taken to hold its GPUs.
  return among({"COMPLETING", "STAGE_OUT"}) ? stage::completing : stage::running;
}

int small_number(std::string_view text) {
  return static_cast<int>(std::clamp<std::int64_t>(leading_number(text), 0, 100'000'000));
}

/// Slurm shows such a list as it was typed. One that allot cannot read names no node.
std::vector<std::string> owners_nodes(std::string_view list) {
  try {
    return expand_hosts(list);
  } catch (const bad_answer&) {
    return {"(unreadable)"};
  }
}

/// As a shell gives it. Slurm lists `status:signal`, or before 23.02 the status of `waitpid`.
int read_exit_code(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return exit_code_of(small_number(text));
  const int signal = small_number(text.substr(colon + 1));
  return signal != 0 ? 128 + signal : small_number(text);
}

void read_array(const fenced_row& row, job_line& job) {
  const std::string_view tasks = row["ArrayTaskID"];
  if (tasks.empty()) return;
  const std::size_t percent = tasks.find('%');
  job.array = static_cast<std::uint32_t>(leading_number(row["ArrayJobID"]));
  job.tasks = expand_numbers(tasks.substr(0, percent));
  if (percent != std::string_view::npos) job.throttle = small_number(tasks.substr(percent + 1));
}

void read_gpus(const fenced_row& row, job_line& job) {
  const std::initializer_list<std::pair<std::string_view, std::int64_t>> ways{
      {"tres-per-job", 1},
      {"tres-per-task", job.processes},
      {"tres-per-node", job.min_nodes},
      {"tres-per-socket", job.min_nodes}};
  for (const auto& [column, times] : ways) {
    const gpu_resources asked = gpus_in(row[column]);
    if (job.model.empty()) job.model = asked.type;
    if (job.gpus > 0) continue;
    if (is_among(column, "tres-per-node tres-per-socket")) job.gpus_each_node = asked.gpus;
    job.gpus = static_cast<int>(std::min<std::int64_t>(asked.gpus * times, 100'000'000));
  }
}

void read_size(const fenced_row& row, job_line& job) {
  const std::string_view totals = row["tres-alloc"];
  job.min_nodes = std::max(small_number(value_of(totals, "node", ",")), 1);
  job.max_nodes = std::max(small_number(row["MaxNodes"]), job.min_nodes);
  job.nodes_for_tasks = small_number(row["NumNodes"]);
  job.resources = totals;
  job.total = {leading_number(value_of(totals, "cpu", ",")),
               megabytes(value_of(totals, "mem", ","))};
  job.each_node = {leading_number(row["MinCpus"]), megabytes(row["MinMemory"])};
  job.each_gpu = {gpus_in(row["cpus-per-tres"]).gpus, gpus_in(row["mem-per-tres"]).gpus};
  read_gpus(row, job);
}

job_line read_job(const fenced_row& row, const dialect& speaks) {
  const auto text = [&](std::string_view column) { return std::string{row[column]}; };
  const auto time = [&](std::string_view column) {
    return instant{std::chrono::seconds{leading_number(row[column])}};
  };
  job_line job{.number = static_cast<std::uint32_t>(leading_number(row["JobID"])),
               .name = text("Name"),
               .user = text("UserName"),
               .account = text("Account"),
               .partition = text("Partition"),
               .comment = text("Comment"),
               .admin_comment = text("admin_comment"),
               .qos = text("QOS"),
               .association = leading_number(row["AssocID"]),
               .stage = stage_of(row["State"]),
               .state = text("State"),
               .reason = text("Reason"),
               .held = row["PriorityLong"] == "0",
               .nice = leading_number(row["Nice"]),
               .is_batch = row["BatchFlag"] != "0",
               .can_requeue = row["BatchFlag"] != "0" && row["Requeue"] != "0",
               .was_requeued = leading_number(row["RestartCnt"]) > 0,
               .exclusive = speaks.lists_exclusive() ? is_among(row["Exclusive"], "NODE TOPO")
                                                     : is_among(row["OverSubscribe"], "NO TOPO"),
               .heterogeneous = leading_number(row["HetJobID"]) != 0,
               .exit_code = read_exit_code(row["exit_code"]),
               .asks_by_node = !row["tres-per-node"].empty() || !row["tres-per-socket"].empty(),
               .asks_by_task = gpus_in(row["tres-per-task"]).gpus > 0,
               .processes = std::max(small_number(row["NumTasks"]), 1),
               .licenses = text("Licenses"),
               .dependency = text("Dependency"),
               .constraint = text("Feature"),
               .preference = text("Prefer"),
               .reservation = text("Reservation"),
               .required = owners_nodes(row["ReqNodes"]),
               .excluded = owners_nodes(row["ExcNodes"]),
               .limit = time_span(row["TimeLimit"]),
               .time_min = time_span(row["MinTime"]).value_or(duration{}),
               .submitted = time("SubmitTime"),
               .eligible = time("EligibleTime"),
               .start = time("StartTime"),
               .end = time("EndTime"),
               .deadline = time("Deadline"),
               .nodes = expand_hosts(row["NodeList"])};
  if (job.number == 0) throw bad_answer{"squeue listed a job with no id"};
  read_array(row, job);
  read_size(row, job);
  job.may_lose_tasks = speaks.recounts_tasks() && job.gpus > 0 && !job.asks_by_task &&
                       job.processes > job.min_nodes && job.processes % job.gpus == 0;
  return job;
}

/// Where the next record's submit time ends. From there to `MinCPUsNode`, Slurm has checked or made
/// every value itself.
std::size_t after_submit_time(std::string_view text, const std::string& fence) {
  for (std::size_t from = 0; (from = text.find(fence, from)) != std::string_view::npos;
       from += fence.size()) {
    if (text.substr(from + fence.size()).starts_with(" EligibleTime=")) return from + fence.size();
  }
  return std::string_view::npos;
}

/// Counts a list such as `0-3,8`, and takes one that is cut short as far as it goes.
std::int64_t count_cpus(std::string_view list) {
  std::int64_t count = 0;
  for (const std::string_view range : split(list, ",")) {
    if (range.empty()) continue;
    const std::int64_t last = leading_number(split(range, "-").back());
    count += std::max<std::int64_t>(last - leading_number(range), 0) + 1;
  }
  return count;
}

/// Reads lines such as `Nodes=n[1-2] CPU_IDs=0-3 Mem=4000 GRES=gpu:h100:2(IDX:0,3)`.
allocation read_node_details(std::string_view record) {
  allocation found;
  for (const std::string_view line : split(record.substr(0, record.find("MinCPUsNode=")), "\n")) {
    const std::string_view nodes = value_of(line, "Nodes");
    if (nodes.empty()) continue;
    gpu_mask gpus = 0;
    for (const std::string_view item : split(value_of(line, "GRES"), ")")) {
      const std::size_t at = item.find("(IDX:");
      if (at == std::string_view::npos || gpus_in(item.substr(0, at)).gpus == 0) continue;
      for (const std::uint32_t index : expand_numbers(item.substr(at + 5))) {
        if (index < max_node_gpus) gpus |= gpu_mask{1} << index;
      }
    }
    if (gpus == 0) continue;
    const load held{count_cpus(value_of(line, "CPU_IDs")), leading_number(value_of(line, "Mem"))};
    for (std::string& name : expand_hosts(nodes)) found.push_back({std::move(name), gpus, held});
  }
  return found;
}

}  // namespace

std::string job_format(const std::string& fence, const dialect& speaks) {
  return fenced_format(job_columns(speaks), fence);
}

std::vector<job_line> read_jobs(std::string_view text, const std::string& fence,
                                const dialect& speaks) {
  const std::vector<std::string_view> columns = job_columns(speaks);
  std::vector<job_line> jobs;
  for (const fenced_row& row : fenced_rows(text, columns, fence)) {
    if (!jobs.empty() && jobs.back().array != 0 &&
        jobs.back().number == leading_number(row["JobID"])) {
      jobs.back().tasks.push_back(static_cast<std::uint32_t>(leading_number(row["ArrayTaskID"])));
    } else {
      jobs.push_back(read_job(row, speaks));
    }
  }
  return jobs;
}

void read_pending(std::string_view text, std::vector<job_line>& jobs, const dialect& speaks) {
  std::unordered_map<std::int64_t, std::vector<std::string_view>> rows;
  for (const std::string_view line : split(text, "\n"))
    rows[leading_number(line)] = split(line, " ");
  for (job_line& job : jobs) {
    // A task that squeue has merged into its array's row has none of its own.
    const auto row = rows.find(rows.contains(job.number) ? job.number : job.array);
    if (job.stage != stage::pending || row == rows.end() || row->second.size() < 2) continue;
    const std::vector<std::string_view>& words = row->second;
    if (const std::size_t percent = words[1].find('%'); percent != std::string_view::npos)
      job.throttle = small_number(words[1].substr(percent + 1));
    if (!speaks.lists_exclusions() && words.size() > 2) job.excluded = owners_nodes(words[2]);
  }
}

int read_throttle(std::string_view text) {
  return small_number(value_of(text.substr(0, text.find(" JobName=")), "ArrayTaskThrottle"));
}

void read_steps(std::string_view text, std::vector<job_line>& jobs) {
  std::set<std::string_view> labels;
  for (const std::string_view line : split(text, "\n")) {
    // The others are `batch`, `extern` and `interactive`.
    const std::vector<std::string_view> parts = split(line, ".");
    if (parts.size() == 2 && whole_number(parts[1])) labels.insert(parts[0]);
  }
  for (job_line& job : jobs) {
    job.has_steps = job.stage == stage::running && labels.contains(label_of(job));
  }
}

std::map<std::uint32_t, allocation> read_allocations(std::string_view text,
                                                     const std::string& fence) {
  constexpr std::string_view heading = "\nJobId=";
  const std::string listing = "\n" + std::string{text};
  std::map<std::uint32_t, allocation> found;
  for (std::string_view rest = listing;;) {
    const std::size_t end = after_submit_time(rest, fence);
    if (end == std::string_view::npos) return found;
    // The record's own heading lies somewhere before its submit time, and maybe false ones too.
    const std::string_view before = rest.substr(0, end);
    rest.remove_prefix(end);
    const std::size_t at = before.find(heading);
    if (at == std::string_view::npos || at != before.rfind(heading)) continue;
    found[static_cast<std::uint32_t>(leading_number(before.substr(at + heading.size())))] =
        read_node_details(rest);
  }
}

allocation read_allocation(std::string_view text, const std::string& fence) {
  const std::size_t end = after_submit_time(text, fence);
  if (end == std::string_view::npos) throw bad_answer{"scontrol showed a job with no submit time"};
  return read_node_details(text.substr(end));
}

}  // namespace allot::runtime::slurm
