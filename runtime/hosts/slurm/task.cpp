#include "hosts/slurm/task.hpp"

#include <fmt/core.h>

#include <allot/core/gpu_list.hpp>

#include "protocol/message.hpp"

namespace allot::runtime::slurm {
namespace {

// Slurm's job numbers stay below 2^26 and its indices below 2^22, so ids are exact in JSON too.
constexpr job_id first_task = job_id{1} << 52;
constexpr job_id array_span = job_id{1} << 22;

}  // namespace

job_id task_id(std::uint32_t array, std::uint32_t index) {
  return first_task + array * array_span + index;
}

std::vector<job_id> ids_of(const job_line& line) {
  if (line.array == 0) return {line.number};
  std::vector<job_id> ids;
  ids.reserve(line.tasks.size());
  for (const std::uint32_t index : line.tasks) ids.push_back(task_id(line.array, index));
  return ids;
}

std::optional<std::uint32_t> task_index(job_id id) {
  if (id < first_task || id >= first_service_id) return std::nullopt;
  return static_cast<std::uint32_t>(id % array_span);
}

std::string label_of(job_id id) {
  const std::optional<std::uint32_t> index = task_index(id);
  return index ? fmt::format("{}_{}", (id - first_task) / array_span, *index) : std::to_string(id);
}

std::optional<job_id> id_of_label(std::string_view label) {
  const std::size_t bar = label.find('_');
  const std::int64_t number = whole_number(label.substr(0, bar)).value_or(-1);
  if (number < 0) return std::nullopt;
  if (bar == std::string_view::npos) return number;
  const std::int64_t index = whole_number(label.substr(bar + 1)).value_or(-1);
  if (number > UINT32_MAX || index < 0 || index >= std::int64_t{array_span}) return std::nullopt;
  return task_id(static_cast<std::uint32_t>(number), static_cast<std::uint32_t>(index));
}

std::string label_of(const job_line& line) {
  if (line.tasks.size() <= 1) return label_of(ids_of(line).at(0));
  return fmt::format("{}_[{}]", line.array, detail::fold_numbers(line.tasks, ','));
}

}  // namespace allot::runtime::slurm
