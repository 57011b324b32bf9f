#include <fmt/format.h>

#include <algorithm>
#include <allot/core/gpu_list.hpp>
#include <map>

#include "daemon/queue_line.hpp"
#include "daemon/words.hpp"
#include "os/event_loop.hpp"
#include "text/table.hpp"

namespace allot::runtime {
namespace {

/// The lines that share a row: one job's, or those of an array in the queue's order.
using row_lines = std::vector<const queue_line*>;

std::string queue_note(const queue_line& line, instant now) {
  std::string note = line.idle ? "idle" : "";
  const auto add = [&note](const std::string& more) { note += (note.empty() ? "" : "; ") + more; };
  if (line.why != cause::none && !line.job.on_hold) add(std::string{to_string(line.why)});
  if (line.expected_start) add("expected in " + rough_length(*line.expected_start - now));
  if (line.not_before) add("not within " + rough_length(*line.not_before - now));
  if (line.protected_until && *line.protected_until != never) {
    add("protected for " + rough_length(*line.protected_until - now));
  } else if (!line.protected_until && line.job.state == "running" && !line.is_replica()) {
    add("unprotected");
  }
  if (line.job.port) add(fmt::format("port {}", *line.job.port));
  if (!line.job.note.empty()) add(line.job.note);
  return note;
}

std::string time_cell(const job_entry& job, instant now) {
  const std::optional<instant> since = job.started || job.ended ? job.started : job.submitted;
  if (!since) return "-";
  return rough_length(job.ended ? job.ran.value_or(*job.ended - *since) : now - *since);
}

/// Such as `1-8,12`, or just the ends of a list that would stretch its column.
std::string brief_list(std::vector<std::size_t> numbers) {
  std::ranges::sort(numbers);
  const std::string list = detail::fold_numbers(numbers, ',');
  return list.size() <= 20 ? list : fmt::format("{}..{}", numbers.front(), numbers.back());
}

std::vector<std::string> job_row(const queue_line& line, instant now) {
  const job_entry& job = line.job;
  return {line.label,
          job.array_index ? fmt::format("{}[{}]", job.name, *job.array_index) : job.name,
          job.user,
          job.account,
          job.state,
          std::to_string(job.gpus),
          job.where.empty() ? "-" : job.where,
          time_cell(job, now),
          queue_note(line, now)};
}

/// It shows the job that is furthest along, or once all have ended one that did not complete.
std::vector<std::string> array_row(const row_lines& lines, instant now) {
  std::vector<std::size_t> ids;
  std::vector<std::size_t> indices;
  std::vector<std::string> places;
  queue_line shown = *lines.front();
  for (const queue_line* line : lines) {
    ids.push_back(line->job.id);
    indices.push_back(static_cast<std::size_t>(line->job.array_index.value_or(0)));
    if (!line->job.where.empty()) places.push_back(line->job.where);
    if (shown.job.exit_code == 0 && line->job.exit_code != 0) shown = *line;
  }
  shown.label = brief_list(ids);
  shown.job.name += "[" + brief_list(indices) + "]";
  shown.job.array_index.reset();
  shown.job.where = fmt::format("{}", fmt::join(places, ";"));
  std::vector<std::string> row = job_row(shown, now);
  const bool tells_of_all = !shown.job.started && !shown.job.ended && !row.back().empty();
  row.back() = states_in_words(lines) + (tells_of_all ? "; " + row.back() : "");
  return row;
}

}  // namespace

std::string states_in_words(const std::vector<const queue_line*>& lines) {
  std::vector<std::pair<std::string, double>> counts;
  for (const queue_line* line : lines) {
    const auto same = [line](const auto& next) { return next.first == line->job.state; };
    const auto found = std::ranges::find_if(counts, same);
    ++(found != counts.end() ? *found : counts.emplace_back(line->job.state, 0)).second;
  }
  std::string text;
  for (const auto& [state, count] : counts) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", as_count(count), state);
  }
  return text;
}

std::string queue_table(const std::vector<queue_line>& lines, bool expand) {
  std::vector<row_lines> groups;
  std::map<std::int64_t, std::size_t> arrays;
  for (const queue_line& line : lines) {
    const std::size_t row = line.job.array && !expand
                                ? arrays.try_emplace(*line.job.array, groups.size()).first->second
                                : groups.size();
    (row < groups.size() ? groups[row] : groups.emplace_back()).push_back(&line);
  }
  const instant now = wall_time();
  std::vector<std::vector<std::string>> rows{
      {"ID", "Name", "User", "Account", "State", "GPUs", "On", "Time", "Note"}};
  for (const row_lines& group : groups) {
    rows.push_back(group.size() == 1 ? job_row(*group.front(), now) : array_row(group, now));
  }
  const std::size_t columns = rows.front().size();
  return aligned(std::move(rows), columns);
}

}  // namespace allot::runtime
