#include "c/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "formats/text_file.hpp"
#include "text/text.hpp"

namespace allot::runtime::c {
namespace {

/// A larger `size` was never set.
constexpr std::size_t largest_struct = 4096;

/// What a struct's size was in its first release. Specialise this for one before it grows.
template <class Struct>
constexpr std::size_t first_size = sizeof(Struct);

/// A struct of any release as this one has it. Members that the caller's lacks are zero.
template <class Struct>
Struct whole(const Struct* given, std::string_view name) {
  // The caller's may be shorter than a `Struct`, so it is read only as bytes.
  const std::string_view bytes = [&] {
    const auto* const first = &required(reinterpret_cast<const char*>(given), name);
    std::size_t size = 0;
    std::memcpy(&size, first, sizeof size);
    if (size < first_size<Struct> || size > largest_struct || size % alignof(Struct) != 0)
      reject(fmt::format("{0}.size is {1}; set it to the sizeof the {0}", name, size));
    return std::string_view{first, size};
  }();
  if (bytes.find_first_not_of('\0', sizeof(Struct)) != std::string_view::npos)
    reject(fmt::format("the {} sets a member that allot {} lacks", name, allot_version()));
  Struct made{};
  std::memcpy(&made, bytes.data(), std::min(bytes.size(), sizeof made));
  return made;
}

std::string_view text_or(const char* given, std::string_view name, std::string_view absent = {}) {
  return given == nullptr ? absent : text_of(given, name);
}

void check_flags(std::uint32_t flags, std::uint32_t known, std::string_view name) {
  if ((flags & ~known) != 0)
    reject(fmt::format("{} has {:#x}, which means nothing here", name, flags & ~known));
}

cause cause_named(std::string_view name) {
  std::optional<cause> found;
  detail::each_cause([&](cause next) {
    if (to_string(next) == name) found = next;
  });
  if (!found) reject("there is no cause " + in_quotes(name));
  return *found;
}

/// Empty if neither is given. Text with no path goes by `name`.
std::optional<input_file> file_of(const char* text, const char* path, const char* name) {
  if (text != nullptr) return input_file{path != nullptr ? path : name, text_of(text, name)};
  return path != nullptr ? std::optional<input_file>{path} : std::nullopt;
}

/// `read` takes the config's file and its settings.
scenario read_with(const allot_config& from, auto read) {
  const std::optional<input_file> file = file_of(from.toml, from.path, "config");
  if (!file) reject("a config needs its toml or its path");
  std::vector<setting> settings;
  for (const allot_pair& next : list_of(from.settings, from.setting_count, "config.settings")) {
    settings.push_back({std::string{text_of(next.name, "a setting's name")},
                        std::string{text_of(next.value, "a setting's value")}});
  }
  scenario made = read(*file, settings);
  if (from.policy != nullptr) made.setup.policy = text_of(from.policy, "config.policy");
  return made;
}

}  // namespace

std::string_view text_of(const char* given, std::string_view name) {
  const std::string_view text = &required(given, name);
  if (!is_utf8(text)) reject(std::string{name} + " is not UTF-8");
  return text;
}

block block_of(const allot_slice* slices, std::size_t count) {
  block made;
  for (const allot_slice& part : list_of(slices, count, "slices")) made.add({part.node, part.gpus});
  return made;
}

outcome outcome_of(std::uint32_t given) {
  switch (given) {
    case ALLOT_COMPLETED: return outcome::completed;
    case ALLOT_PREEMPTED: return outcome::preempted;
    case ALLOT_LOST: return outcome::lost;
    case ALLOT_NEVER_STARTED: return outcome::never_started;
    default: reject(fmt::format("there is no outcome {}", given));
  }
}

void read_job(const allot_job* given, job<fields>& made) {
  const allot_job from = whole(given, "job");
  check_flags(from.flags, ALLOT_NOT_RESUMABLE | ALLOT_UNFUNDED, "job.flags");
  const bool unfunded = (from.flags & ALLOT_UNFUNDED) != 0;
  if (unfunded && from.min_runtime != 0) reject("an unfunded job has no min_runtime");
  made.account = text_or(from.account, "job.account", "default");
  made.user = text_or(from.user, "job.user");
  made.model = text_or(from.model, "job.model");
  made.gpus = from.gpus;
  made.nodes = from.nodes;
  made.priority = unless_zero(from.priority).value_or(1);
  made.min_runtime = unfunded ? duration{} : unless_zero(duration{from.min_runtime});
  made.resumable = (from.flags & ALLOT_NOT_RESUMABLE) == 0;
  made.estimate = unless_zero(duration{from.estimate});
  made.time_limit = unless_zero(duration{from.time_limit});
  made.cpus = from.cpus;
  made.memory_gib = from.memory_gib;

  auto& values = made.data.values;
  values.resize(1);
  values[0].first = "id";
  values[0].second = text_of(from.id, "job.id");
  if (values[0].second.empty()) reject("job.id is empty");
  for (const allot_pair& field : list_of(from.fields, from.field_count, "job.fields")) {
    values.emplace_back(text_of(field.name, "a field's name"),
                        text_of(field.value, "a field's value"));
    if (values.back().first == "id") reject("a field cannot be called id, which is the job's own");
  }
}

node node_of(const allot_node* given) {
  const allot_node from = whole(given, "node");
  const auto sides = [&](const std::int32_t* first) {
    // The scheduler refuses such a number of GPUs.
    if (first == nullptr || from.gpus < 1 || from.gpus > max_node_gpus) return std::vector<int>{};
    return std::vector<int>{first, first + from.gpus};
  };
  return {.gpus = from.gpus,
          .model = std::string{text_or(from.model, "node.model")},
          .group = std::string{text_or(from.group, "node.group")},
          .name = std::string{text_or(from.name, "node.name")},
          .cost = unless_zero(from.cost).value_or(1),
          .nvlink = sides(from.nvlink),
          .numa = sides(from.numa),
          .cpus = unless_zero(from.cpus),
          .memory_gib = unless_zero(from.memory_gib)};
}

booking booking_of(const allot_booking* given) {
  const allot_booking from = whole(given, "booking");
  check_flags(from.flags, ALLOT_EXTERNAL, "booking.flags");
  const std::span nodes = list_of(from.nodes, from.node_count, "booking.nodes");
  return {.id = from.id,
          .at = instant{from.at},
          .length = duration{from.length},
          .nodes = {nodes.begin(), nodes.end()},
          .account = std::string{text_or(from.account, "booking.account")},
          .external = (from.flags & ALLOT_EXTERNAL) != 0};
}

found_run found_run_of(const allot_found_run* given) {
  const allot_found_run from = whole(given, "run");
  const instant funded{unless_zero(from.funded).value_or(from.started)};
  return {.gpus = block_of(from.slices, from.slice_count),
          .started = instant{from.started},
          .funded = funded == never ? std::nullopt : std::optional{funded},
          .deadline = unless_zero(instant{from.deadline}),
          .why = cause_named(text_or(from.cause, "run.cause", "none"))};
}

job_past past_of(const allot_past* given) {
  const allot_past from = whole(given, "past");
  check_flags(from.flags, ALLOT_HELD, "past.flags");
  return {.since = instant{from.since},
          .attempts = from.attempts,
          .worked = duration{from.worked},
          .run = from.run == nullptr ? std::nullopt : std::optional{found_run_of(from.run)},
          .held = (from.flags & ALLOT_HELD) != 0};
}

past_use use_of(const allot_use* given) {
  const allot_use from = whole(given, "use");
  return {.account = std::string{text_or(from.account, "use.account", "default")},
          .from = instant{from.start},
          .until = instant{from.end},
          .gpus = from.gpus,
          .user = std::string{text_or(from.user, "use.user")},
          .time_limit = unless_zero(duration{from.time_limit})};
}

scenario scenario_of(const allot_config* given) {
  const allot_config from = whole(given, "config");
  check_flags(from.flags, ALLOT_AWAITS_READY, "config.flags");
  scenario made = read_with(from, read_without_jobs);
  for (service& next : made.setup.options.realtime.services)
    next.awaits_ready = (from.flags & ALLOT_AWAITS_READY) != 0;
  return made;
}

scenario replay_of(const allot_config* given, const char* jobs_csv, const char* jobs_path) {
  const allot_config from = whole(given, "config");
  // In a replay, nobody would say that a replica is ready.
  check_flags(from.flags, 0, "config.flags");
  return read_with(from, [&](const input_file& file, std::span<const setting> settings) {
    return read_scenario(file, file_of(jobs_csv, jobs_path, "jobs"), settings);
  });
}

}  // namespace allot::runtime::c
