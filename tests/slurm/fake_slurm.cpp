#include "slurm/fake_slurm.hpp"

#include <algorithm>
#include <span>

#include "hosts/slurm/notation.hpp"

namespace allot::test {

using namespace std::chrono_literals;
using slurm::stage;

namespace {

slurm::load for_all_nodes(const slurm::job_line& line) {
  return {line.each_node.cpus * line.min_nodes, line.each_node.memory * line.min_nodes};
}

}  // namespace

fake_slurm::fake_slurm(int node_count) {
  for (int number = 1; number <= node_count; ++number) {
    nodes.push_back({.name = "n" + std::to_string(number), .gpus = 8, .total = {16, 64'000}});
  }
}

std::uint32_t fake_slurm::submit(slurm::job_line line, duration work) {
  line.number = ++last_number_;
  line.state = "PENDING";
  line.submitted = now;
  line.is_batch = line.can_requeue = true;
  if (line.user.empty()) line.user = "ann";
  if (line.partition.empty()) line.partition = "gpu";
  line.each_node = larger(line.each_node, {1, 1000});
  line.total = for_all_nodes(line);
  if (line.partition == "gpu" && line.takes_gpus()) {
    line.held = true;
    line.admin_comment = slurm::new_job_mark;
  }
  work_[line.number] = work;
  return jobs.emplace_back(std::move(line)).number;
}

slurm::job_line& fake_slurm::job(std::uint32_t number) {
  for (slurm::job_line& line : jobs) {
    if (line.number == number) return line;
  }
  throw std::out_of_range{"no such job"};
}

void fake_slurm::stop(slurm::job_line& line) {
  line.granted.reset();
  for (run& next : runs) {
    if (next.job == line.number && !next.end) next.end = now;
  }
}

void fake_slurm::finish(std::uint32_t number, const std::string& state) {
  slurm::job_line& line = job(number);
  stop(line);
  line.stage = stage::ended;
  line.state = state;
  line.end = now;
}

void fake_slurm::set_each_node(std::uint32_t number, const slurm::load& each) {
  slurm::job_line& line = job(number);
  line.each_node = each;
  line.total = for_all_nodes(line);
}

void fake_slurm::set_limit(std::uint32_t number, std::optional<duration> limit) {
  slurm::job_line& line = job(number);
  line.limit = limit;
  if (line.stage == stage::running) line.end = line.start + limit.value_or(24h * 365);
}

gpu_mask fake_slurm::free_on(const slurm::node_line& node) const {
  gpu_mask free = node.health == slurm::node_health::up ? gpu_run(0, node.gpus) : 0;
  for (const slurm::job_line& line : jobs) {
    for (const slurm::node_gpus& part : line.granted.value_or(slurm::allocation{})) {
      if (part.node == node.name) free &= ~part.gpus;
    }
  }
  return free;
}

slurm::load fake_slurm::allocated_on(const slurm::node_line& node) const {
  slurm::load all = node.allocated;
  for (const slurm::job_line& line : jobs) {
    for (const slurm::node_gpus& part : line.granted.value_or(slurm::allocation{})) {
      if (part.node == node.name) all += part.held;
    }
  }
  return all;
}

slurm::load fake_slurm::needed_on(const slurm::node_line& node, const slurm::job_line& line,
                                  int gpus) const {
  slurm::load need =
      larger(line.each_node, {line.each_gpu.cpus * gpus, line.each_gpu.memory * gpus});
  while (need.cpus % node.threads != 0) ++need.cpus;
  if (line.exclusive) need.cpus = node.total.cpus;
  if (need.memory == 0) need.memory = node.total.memory;
  if (!settings.counts_memory) need.memory = 0;
  return need;
}

void fake_slurm::try_start(slurm::job_line& line) {
  slurm::allocation granted;
  int wanted = line.gpus;
  for (const slurm::node_line& node : nodes) {
    const auto& only = line.required;
    if (!only.empty() && std::count(only.begin(), only.end(), node.name) == 0) continue;
    gpu_mask taken = 0;
    const int most = line.exclusive ? node.gpus : std::min(wanted, line.gpus / line.min_nodes);
    for (gpu_mask free = free_on(node); free != 0 && std::popcount(taken) < most;) {
      const gpu_mask next = picks_highest ? std::bit_floor(free) : free & -free;
      taken |= next;
      free ^= next;
    }
    const slurm::load need = needed_on(node, line, std::popcount(taken));
    if (taken == 0 || !(allocated_on(node) + need).within(node.total)) continue;
    granted.push_back({node.name, taken, need});
    wanted -= std::popcount(taken);
  }
  if (wanted > 0 || line.number == never_starts) {
    line.reason = "Resources";
    ++passed_over;
    return;
  }
  line.stage = stage::running;
  line.state = "RUNNING";
  line.start = now;
  line.end = now + line.limit.value_or(24h * 365);
  for (const slurm::node_gpus& part : granted) line.nodes.push_back(part.node);
  line.granted = granted;
  runs.push_back({line.number, line.gpus, now});
}

void fake_slurm::tick() {
  now += 1s;
  for (const run& next : runs) {
    if (next.end) continue;
    if (now - next.start >= work_[next.job]) {
      finish(next.job, "COMPLETED");
    } else if (next.signalled && jobs_exit_on_notice) {
      finish(next.job, "FAILED");
    }
  }
  for (slurm::job_line& line : jobs) {
    if (line.stage == stage::running && now >= line.end + overtime) finish(line.number, "TIMEOUT");
    if (starts_jobs && line.stage == stage::pending && !line.held && line.eligible <= now) {
      try_start(line);
    }
  }
}

slurm::snapshot fake_slurm::look() const {
  slurm::snapshot seen{.settings = settings,
                       .jobs = {jobs.begin(), jobs.end()},
                       .nodes = nodes,
                       .reservations = reservations,
                       .rules = rules};
  for (slurm::node_line& node : seen.nodes) node.allocated = allocated_on(node);
  return seen;
}

void fake_slurm::update(slurm::job_line& line, const std::string& change) {
  const std::string key = change.substr(0, change.find('='));
  const std::string value = change.substr(key.size() + 1);
  if (key == "Priority") line.held = value == "0";
  if (key == "AdminComment") line.admin_comment = value;
  if (key == "Comment") line.comment = value;
  if (key == "ReqNodeList") line.required = slurm::expand_hosts(value);
  if (key == "TimeLimit") line.limit = slurm::time_span(value + ":00");
  if (key == "TimeMin") line.time_min = std::chrono::minutes{slurm::leading_number(value)};
}

runtime::command_result fake_slurm::execute(const runtime::launch& what) {
  const std::vector<std::string>& words = what.command;
  if (words[0] == "sbatch") {
    const auto flag = [&](const std::string& name) {
      const auto is_it = [&](const std::string& word) { return word.starts_with(name); };
      return std::find_if(words.begin(), words.end(), is_it)->substr(name.size());
    };
    return {.out = std::to_string(submit({.name = flag("--job-name="),
                                          .comment = flag("--comment="),
                                          .gpus = std::stoi(flag("--gpus="))}))};
  }
  if (words[1] == "notify") return {};
  if (words[1] == "write") return {.out = script};
  const bool updates = words[1] == "update";
  const std::string labels = updates ? words[2].substr(words[2].find('=') + 1) : words.back();
  for (const std::uint32_t number : slurm::expand_numbers(labels)) {
    slurm::job_line& line = job(number);
    if (line.stage == stage::ended && words[1] != "requeuehold") return {1, false, "", "finished"};
    if (updates) {
      for (const std::string& change : std::span{words}.subspan(3)) update(line, change);
    } else if (words[1] == "requeuehold") {
      stop(line);
      line.stage = stage::pending;
      line.state = "PENDING";
      line.reason = "job requeued in held state";
      line.held = line.was_requeued = true;
      line.nodes.clear();
      line.submitted = now;
      line.eligible = now + 6s;
    } else if (words[0] == "scontrol") {
      line.held = words[1] != "release";
    } else if (words[1].starts_with("--signal=")) {
      for (run& next : runs) {
        if (next.job == number && !next.end && !next.signalled) next.signalled = now;
      }
    } else {
      finish(number, "CANCELLED");
    }
  }
  return {};
}

}  // namespace allot::test
